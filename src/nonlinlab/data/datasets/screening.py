"""Features that say which sample a row belongs to, or what its label is, and not what it is like."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from nonlinlab.data.datasets.features import Features
from nonlinlab.data.datasets.targets import Labels
from nonlinlab.errors import UserError

_COUNTER = re.compile(r"level_\d+|\.\.\.1|(.*[_.:])?(id|index|idx|row|rowid|no|nr)")
_PANDAS_INDEX = re.compile(r"unnamed:_0.*")
_FEWEST_ROWS = 5  # fewer count up, or differ, by chance
_ROWS_TRIED_FIRST = 256
_MOST_CODES = 20  # a feature with more values is a measurement, which may differ in every sample


class Screen:
    """Looks at all features but the `vouched` ones; with None, at none. Without `ptr`, the rows are the samples."""

    def __init__(self, features: Features, ptr: np.ndarray | None) -> None:
        self.ptr = ptr
        self.blocks = [_Block([c.name], c.names[0][:, None], not c.is_numeric) for c in features.categorical]
        self.blocks += [] if features.numeric is None else [_Block(features.numeric_names, features.numeric)]
        self.exempt = set(features.names if features.vouched is None else features.vouched)
        self.blocks = [block for block in self.blocks if not self.exempt.issuperset(block.names)]
        self.by_sample = self.blocks if ptr is None else [_of_graphs(block, ptr) for block in self.blocks]

    @cached_property
    def identifiers(self) -> dict[str, str]:
        """The features that number or name nodes or graphs, each with which of the two it does."""
        found = dict(pair for block in self.blocks for pair in _identifiers(block))
        if self.ptr is not None:
            found |= dict(pair for block in self.by_sample for pair in _identifiers(block))
            found |= {name: "row numbers" for block in self.blocks for name in _restarting_counters(block, self.ptr)}
        return {name: kind for name, kind in found.items() if name not in self.exempt}

    def refuse_label_copies(self, labels: Labels, used: np.ndarray, source: str) -> None:
        """`used` are the samples that have a label."""
        is_class = labels.kind != "scalars"
        targets = labels.columns[0].names[0][:, None] if labels.kind == "classes" else labels.encode(labels.kind)
        passed = self.exempt | self.identifiers.keys()
        for block, y in product(self.by_sample, targets.T):
            places = np.flatnonzero([name not in passed for name in block.names])
            known = used[~np.isnan(y[used])]
            for rows in (known[:: max(1, len(known) // _ROWS_TRIED_FIRST)], known):
                tied, telling = (_decides if is_class else _follows)(block.values[np.ix_(rows, places)], y[rows])
                places, telling = places[tied], telling[tied]
            if telling.any():
                name = block.names[places[telling.argmax()]]
                raise UserError(
                    f"{source}: the feature {name} gives the label away in all {len(known):,} samples. Leave it out "
                    f"with data.ignore=[{name}], or if it is known before the label is, set data.keep=[{name}]."
                )


class _Block(NamedTuple):
    names: list[str]
    values: np.ndarray  # [rows, names]: numbers, or the codes of categories
    is_text: bool = False


def _of_graphs(block: _Block, ptr: np.ndarray) -> _Block:
    """The features that are the same throughout each graph, with a row for each graph."""
    places = np.arange(len(block.names))
    for graphs in (ptr[: _ROWS_TRIED_FIRST + 1], ptr):
        values = block.values[: graphs[-1], places]
        places = places[(values == np.repeat(values[graphs[:-1]], np.diff(graphs), 0)).all(0)]
    return _Block([block.names[place] for place in places], block.values[np.ix_(ptr[:-1], places)], block.is_text)


def _identifiers(block: _Block) -> Iterator[tuple[str, str]]:
    rows, head = len(block.values), np.sort(block.values[:_ROWS_TRIED_FIRST], 0)
    varied = 2 * (head[1:] != head[:-1]).sum(0) >= len(head) - 1
    for name, values, may_be in zip(block.names, block.values.T, varied, strict=True):
        if _PANDAS_INDEX.fullmatch(name):
            yield name, "row numbers"
        elif may_be and rows >= _FEWEST_ROWS and not (values % 1).any():
            counts = np.unique(values, return_counts=True)[1]
            if block.is_text and 2 * (counts == 1).sum() > rows:
                yield name, "names"
            elif len(counts) == rows and (np.ptp(values) == rows - 1 or _COUNTER.fullmatch(name)):
                yield name, "row numbers"


def _restarting_counters(block: _Block, ptr: np.ndarray) -> Iterator[str]:
    """Such as `atom_index`, which numbers the nodes of each graph."""
    for name, values in zip(block.names, block.values.T, strict=True):
        if (
            _COUNTER.fullmatch(name)
            and np.ptp(values - np.arange(len(values)) + np.repeat(ptr[:-1], np.diff(ptr))) == 0
        ):
            yield name


def _decides(values: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which features fix the class or are fixed by it, and for which of those that could hardly be chance."""
    order = values.argsort(0)
    repeats = np.diff(np.take_along_axis(values, order, 0), axis=0) == 0
    decides = ~(repeats & (np.diff(classes[order], axis=0) != 0)).any(0)
    _, first, own, counts = np.unique(classes, return_index=True, return_inverse=True, return_counts=True)
    decided = (values == values[first][own]).all(0)
    distinct = len(values) - repeats.sum(0)
    # Each repeated value agrees in class by chance as often as any two samples do.
    chance = np.square(counts / len(classes)).sum() ** (len(values) - np.maximum(distinct, len(counts)))
    few = distinct <= max(_MOST_CODES, len(counts))
    varies = (values != np.median(values, 0)).sum(0) >= 3
    return (decides & few) | decided, varies & (chance < np.where(decided, 1e-2, 1e-4))


def _follows(values: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which features only rise or only fall with the label, as one in other units does, and which of them often."""
    order = y.argsort()
    steps = np.diff(values[order], axis=0)
    level = ~(steps[np.diff(y[order]) == 0] != 0).any(0)
    often = (steps != 0).sum(0) >= np.clip(len(np.unique(y)) - 1, 1, _MOST_CODES)
    return level & ((steps >= 0).all(0) | (steps <= 0).all(0)), often & (len(y) >= 2 * _FEWEST_ROWS)
