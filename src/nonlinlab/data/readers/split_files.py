"""A split, or several folds, in a file of its own."""

from pathlib import Path
from typing import Any

import numpy as np

from nonlinlab.data.datasets.dataset import Dataset, Split
from nonlinlab.data.readers.ids import Ids
from nonlinlab.data.readers.marks import from_parts, lists_ids, part_named, read_split, require_disjoint
from nonlinlab.data.readers.options import Options
from nonlinlab.data.tables.columns import Column
from nonlinlab.data.tables.table import Table
from nonlinlab.errors import UserError, listed
from nonlinlab.files.folds import holds_folds, read_folds

_ID = ("id", "graph_id", "node_id")


def read_split_file(path: Path, data: Dataset, split_codes: list[str]) -> tuple[list[Split], list[str]]:
    """Its folds, and whatever else it holds."""
    if not path.is_file():
        raise UserError(f"data.split must be auto, random, ordered, scaffold or a file, and {path} is no file.")
    splits, unused = _from_json(path, len(data)) if holds_folds(path) else _from_table(path, data, split_codes)
    for split in splits:
        require_disjoint(split, data.ids, f"{path} puts sample")
    return [Split(*map(np.unique, split)) for split in splits], unused


def _from_table(path: Path, data: Dataset, split_codes: list[str]) -> tuple[list[Split], list[str]]:
    table = Table(path, [*_ID, "split"], Options(split_codes=split_codes))
    references = table.require(None, *_ID)
    ids = Ids(Column.of(data.ids, "the data", "id"))
    ids.refuse_repeats("the id")
    samples = ids.find(references)
    references.refuse(samples < 0, "the data has no sample {}.")
    split = read_split(table, len(samples))
    if not isinstance(split, Split):
        raise UserError(f"{path} has no column named split. It has: {listed(table.names)}.")
    return [Split(*(samples[part] for part in split))], table.unused()


def _from_json(path: Path, count: int) -> tuple[list[Split], list[str]]:
    """The layout of Errica et al.'s folds is understood."""
    unused: dict[str, None] = {}

    def fold(entry: dict[str, Any]) -> Split:
        inner, *others = entry.pop("model_selection", [{}])
        unused.update({"all but the first of model_selection": None} if others else {})
        parts: dict[str, np.ndarray] = {}
        for key, value in (entry | inner).items():
            part = part_named(key)
            if part is None and not isinstance(value, list | dict):  # such as a seed or a name
                unused[key] = None
                continue
            if part is None or part in parts:
                raise ValueError(f"the key {key} is {'a second one for its part' if part else 'unknown'}")
            if lists_ids(key):
                raise ValueError(f"{key} may hold ids, which belong in a CSV file")
            indices = np.array(value)
            if indices.ndim != 1 or (indices.size and indices.dtype.kind != "i"):
                raise ValueError(f"{key} holds something other than whole numbers")
            if indices.size and not 0 <= indices.min() <= indices.max() < count:
                raise ValueError(f"{key} runs from {indices.min()} to {indices.max()}; the data has 0 to {count - 1}")
            if indices.size == count > 2 and indices.max() <= 1:
                raise ValueError(f"{key} is a mask")
            parts[part] = indices.astype(np.int64)
        if not parts:
            raise ValueError("it has none")
        return from_parts(parts, count)

    try:
        return [fold(entry) for entry in read_folds(path)], [*unused]
    except (ValueError, TypeError, AttributeError, LookupError) as error:
        raise UserError(f"{path} must hold lists of 0-based indices named train, val and test: {error}.") from None
