"""Which samples train, validate and test."""

import json
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from nonlinlab.data.columns import Column
from nonlinlab.data.dataset import Dataset, Split
from nonlinlab.data.tables import Table, read_text
from nonlinlab.errors import UserError

_PART_NAMES = (("train", "training", "0"), ("val", "valid", "validation", "dev", "1"), ("test", "testing", "2"))


def choose_split(
    data: Dataset,
    split: str = "auto",
    fractions: Sequence[float] = (0.8, 0.1, 0.1),
    folds: int | None = None,
    fold: int = 0,
    seed: int = 0,
) -> Split:
    """`split` is auto (the data's own, or else random), random, ordered, or a file's path."""
    if len(fractions) != 3 or min(fractions) <= 0 or abs(sum(fractions) - 1) > 1e-6:
        raise UserError(f"data.fractions must be three positive shares that add up to 1, not {list(fractions)}.")
    own = data.split if split == "auto" and (folds is None or data.generated) else None
    if split not in ("auto", "random", "ordered"):
        own = _from_file(Path(split), data, fold)
    if own is not None and len(own.val) and len(own.test):
        chosen = own
    else:
        strata = data.labels.strata() if data.labels else None
        order = np.arange(len(data)) if split == "ordered" else _mixed(len(data), strata, seed)
        chosen = _cut(order, fractions, folds, fold) if own is None else _completed(own, order, fractions)
    for name, part in zip(("training", "validation", "test"), chosen, strict=True):
        if len(part) == 0:
            raise UserError(f"The {name} split is empty. The data has {len(data)} samples.")
    if data.labels:
        data.labels.require(np.concatenate(chosen))
    return Split(*(np.sort(part) for part in chosen))


def from_column(column: Column) -> Split:
    """Samples whose cell is empty belong to no part."""
    codes, names = column.names
    parts = [np.isin(codes, [i for i, name in enumerate(names) if name.lower() in part]) for part in _PART_NAMES]
    column.refuse((codes >= 0) & ~np.any(parts, 0), f"{column.name} is {{}}, not train, val or test.")
    return Split(*map(np.flatnonzero, parts))


def consecutive(train: int, val: int, test: int) -> Split:
    return Split(*np.split(np.arange(train + val + test), [train, train + val]))


def _mixed(count: int, strata: np.ndarray | None, seed: int) -> np.ndarray:
    """A random order in which each class is evenly spread, so that every stretch of it is stratified."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(count)
    if strata is None:
        return order
    order = order[np.argsort(strata[order], kind="stable")]
    sizes = np.unique(strata, return_counts=True)[1]
    places = np.concatenate([(np.arange(size) + rng.uniform()) / size for size in sizes])
    return order[np.argsort(places)]


def _cut(order: np.ndarray, fractions: Sequence[float], folds: int | None, fold: int) -> Split:
    val = max(1, round(fractions[1] * len(order)))
    if folds is None:
        test = max(1, round(fractions[2] * len(order)))
        rest, held_out = order[:-test], order[-test:]
    elif folds < 2 or not 0 <= fold < folds:
        raise UserError(f"data.folds must be at least 2 and data.fold below it, not {folds} and {fold}.")
    else:
        parts = np.array_split(order, folds)
        rest, held_out = np.concatenate(parts[fold + 1 :] + parts[:fold]), parts[fold]
    return Split(rest[:-val], rest[-val:], held_out)


def _completed(split: Split, order: np.ndarray, fractions: Sequence[float]) -> Split:
    """Take a missing validation or test part from the training samples."""
    train, val, test = order[np.isin(order, split.train)], split.val, split.test
    count = len(train)
    if len(test) == 0:
        train, test = np.split(train, [-max(1, round(fractions[2] * count))])
    if len(val) == 0:
        train, val = np.split(train, [-max(1, round(fractions[1] * count))])
    return Split(train, val, test)


def _from_file(path: Path, data: Dataset, fold: int) -> Split:
    if not path.is_file():
        raise UserError(f"data.split must be auto, random, ordered or a file, and {path} is no file.")
    split = _from_json(path, fold) if path.suffix.lower() == ".json" else _from_table(path, data)
    for part in split:
        if len(part) and not 0 <= part.min() <= part.max() < len(data):
            raise UserError(
                f"{path} names samples from {part.min()} to {part.max()}; the data has 0 to {len(data) - 1}."
            )
    for a, b in combinations(split, 2):
        if len(shared := np.intersect1d(a, b)):
            raise UserError(f"{path} puts sample {data.ids[shared[0]]} in two parts of the split.")
    return Split(*map(np.unique, split))


def _from_table(path: Path, data: Dataset) -> Split:
    table = Table(path, ["split"])
    ids = table.require("id", "graph_id", "node_id")
    places = {str(name): place for place, name in enumerate(data.ids)}
    samples = np.array([places.get(name, -1) for name in ids.text()])
    ids.refuse(samples < 0, "the data has no sample {}.")
    return Split(*(samples[part] for part in from_column(table.require("split"))))


def _from_json(path: Path, fold: int) -> Split:
    """One object, or a list with one for each fold; the layout of Errica et al.'s folds is understood."""
    try:
        content = json.loads(read_text(path))
        entries = content if isinstance(content, list) else [content]
        if not 0 <= fold < len(entries):
            raise UserError(f"{path} has {len(entries)} folds, so there is no fold {fold}.")
        entry = entries[fold] | entries[fold].get("model_selection", [{}])[0]
        entry = {key.lower(): value for key, value in entry.items()}
        parts = [np.array(next((entry[name] for name in part if name in entry), [])) for part in _PART_NAMES]
        if any(part.ndim != 1 or (part.size and part.dtype.kind != "i") for part in parts):
            raise ValueError("found something other than whole numbers")
    except (ValueError, TypeError, AttributeError, LookupError) as error:
        raise UserError(f"{path} must hold lists of 0-based indices named train, val and test: {error}") from None
    return Split(*(part.astype(np.int64) for part in parts))
