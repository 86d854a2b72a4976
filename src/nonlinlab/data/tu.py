"""Folders in the format of the TU collection (Morris et al., 2020)."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from nonlinlab.data.columns import Column
from nonlinlab.data.graph_options import GraphOptions
from nonlinlab.data.graphs import Graphs
from nonlinlab.data.tables import read_text
from nonlinlab.data.targets import Labels
from nonlinlab.errors import UserError


def recognises(files: dict[str, Path]) -> bool:
    return any(name.endswith("_a.txt") for name in files)


def read(files: dict[str, Path], options: GraphOptions) -> Graphs:
    prefixes = [name.removesuffix("a.txt") for name in files if name.endswith("_a.txt")]
    folder = next(iter(files.values())).parent
    if len(prefixes) > 1:
        raise UserError(f"{folder} holds several TU data sets; keep each in its own folder.")
    if options.per_node:
        raise UserError(f"{folder} holds many graphs; use data=graphs.")

    def columns(part: str, rows: int | None = None) -> list[Column]:
        path = files.get(f"{prefixes[0]}{part}.txt")
        found = [] if path is None or part in options.ignore else _columns(path, part.removesuffix("s"))
        if found and rows is not None and len(found[0].cells) != rows:
            raise UserError(f"{path} has {len(found[0].cells)} rows, but should have {rows}.")
        return found

    indicator = columns("graph_indicator")
    if len(indicator) != 1:
        raise UserError(f"{folder} needs a file NAME_graph_indicator.txt with each node's graph, one to a line.")
    owner = _indices(indicator[0], len(indicator[0].cells), "graph")
    indicator[0].refuse(
        ~np.isin(np.diff(owner, prepend=-1), (0, 1)), "graph {} is out of order; graphs count up from 1."
    )
    sizes = np.bincount(owner)

    ends = columns("a")
    if len(ends) not in (0, 2):
        raise UserError(f"{ends[0].source} must have two columns, not {len(ends)}.")
    edges = np.array([_indices(end, len(owner), "node") for end in ends], np.int64).reshape(2, -1)
    if ends:
        ends[1].refuse(owner[edges[0]] != owner[edges[1]], "the edge to node {} joins two graphs.")

    classes, scalars = columns("graph_labels", len(sizes)), columns("graph_attributes", len(sizes))
    labels = None
    if scalars and (not classes or options.task == "regression"):
        labels = Labels(scalars, "regression" if options.task == "auto" else options.task)
    elif classes:
        labels = Labels(classes, "classification" if options.task == "auto" else options.task)
    attributes = columns("node_attributes", len(owner))
    return Graphs(
        sizes,
        edges,
        ids=np.arange(1, len(sizes) + 1),
        labels=labels,
        numeric=np.stack([column.numbers() for column in attributes], 1) if attributes else None,
        categorical=columns("node_labels", len(owner)),
        directed=options.is_directed(True),
        source=str(folder),
    )


def _columns(path: Path, name: str) -> list[Column]:
    text = read_text(path)
    if not text.strip():
        if name != "a":  # graphs may have no edges
            raise UserError(f"{path} is empty.")
        return []
    first = text.lstrip().split("\n", 1)[0].strip()
    separator = next((mark for mark in ";\t," if mark in first), r"\s+")
    try:
        frame = pd.read_csv(
            io.StringIO(text.lstrip()),
            sep=separator,
            header=None,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        raise UserError(f"{path} cannot be read: {str(error).strip()}") from None
    frame.index += 1 + text[: len(text) - len(text.lstrip())].count("\n")
    lines = np.array(text.split("\n"), dtype=object) if frame.isna().to_numpy().any() else None
    if lines is not None:  # an empty row is skipped, but a row that says NaN is not
        frame = frame[[bool(line.strip(" \t,;")) for line in lines[frame.index - 1]]]
        if first.endswith(separator) and frame.iloc[:, -1].isna().all():
            frame = frame.iloc[:, :-1]
    names = [name] if frame.shape[1] == 1 else [f"{name}_{i}" for i in frame.columns]
    return [
        Column(cells, str(path), name, separator != ",") for (_, cells), name in zip(frame.items(), names, strict=True)
    ]


def _indices(column: Column, count: int, what: str) -> np.ndarray:
    """From 1-based numbers to 0-based indices."""
    numbers = column.numbers()
    column.refuse((numbers < 1) | (numbers > count) | (numbers % 1 != 0), f"there is no {what} {{}}.")
    return numbers.astype(np.int64) - 1
