"""The numeric and categorical features of nodes, edges or graphs."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from nonlinlab.data.datasets import signatures
from nonlinlab.data.datasets.dataset import Encoding
from nonlinlab.data.datasets.scaling import fit_scaling
from nonlinlab.data.limits import MOST_CATEGORIES, require_memory
from nonlinlab.data.tables.columns import Column
from nonlinlab.errors import UserError, listed

_ENTRIES_AT_ONCE = 2**22


@dataclass
class Features:
    """They have `count` rows. Those of edges and of graphs are named `edges.NAME` and `graphs.NAME`."""

    count: int
    numeric: np.ndarray | None = None  # [count, features]
    numeric_names: list[str] = field(default_factory=list)
    categorical: list[Column] = field(default_factory=list)
    vouched: list[str] | None = None  # if set, all features but these are screened, as a file's columns need to be

    @property
    def names(self) -> list[str]:
        return [*self.numeric_names, *(column.name for column in self.categorical)]

    def contents(self) -> Iterator[np.ndarray | None]:
        yield self.numeric
        for column in self.categorical:
            yield from (column.names[0], np.array(column.names[1]))

    def take(self, rows: np.ndarray) -> Features:
        categorical = [replace(column, cells=column.cells.iloc[rows]) for column in self.categorical]
        numeric = None if self.numeric is None else self.numeric[rows]
        return replace(self, count=len(rows), numeric=numeric, categorical=categorical)

    def kinds(self) -> np.ndarray:
        """A number for each row, which equal rows share. It does not depend on their order."""
        numeric = [] if self.numeric is None else [pd.factorize(values, sort=True)[0] for values in self.numeric.T]
        return _joined([*numeric, *(column.names[0] + 1 for column in self.categorical)], self.count)

    def describe(self, training: np.ndarray, one_graph: bool, source: str, left_out: Collection[str] = ()) -> Encoding:
        """With scaling fitted on the rows `training`."""
        names = [name for name in self.numeric_names if name not in left_out]
        categories = {c.name: self._vocabulary(c, source) for c in self.categorical if c.name not in left_out}
        scaling = fit_scaling(self.numbers(names), training, sum(map(len, categories.values())), one_graph)
        return {"numeric": names, "categories": categories, **scaling}  # type: ignore[typeddict-item]

    def _vocabulary(self, column: Column, source: str) -> list[str]:
        name, values = column.name, column.names[1]
        if len(values) > MOST_CATEGORIES:
            raise UserError(
                f"{source}: {name} has {len(values):,} categories; the limit is {MOST_CATEGORIES:,}. "
                f"To leave it out, set data.ignore=[{name}]; whole numbers are numbers with data.keep=[{name}]."
            )
        if self.vouched is not None and name not in self.vouched:
            column.refuse_spelling_variants(f"if they are two categories, set data.categorical=[{name}]")
        return values

    def untrained(self, encoding: Encoding, training: np.ndarray) -> dict[str, list[str]]:
        """The categories that the rows `training` lack."""
        untrained: dict[str, list[str]] = {}
        for column in self.categorical:
            codes, names = column.names
            present = set(pd.unique(codes[training]))
            absent = [value for code, value in enumerate(names) if code not in present]
            untrained |= {column.name: absent} if absent and column.name in encoding["categories"] else {}
        return untrained

    def lacking(self, encoding: Encoding) -> str | None:
        """The first of its features that is not among these."""
        own = {"numeric": set(self.numeric_names), "categorical": {column.name for column in self.categorical}}
        wanted = {"numeric": encoding["numeric"], "categorical": [*encoding["categories"]]}
        return next((f"{kind} feature {name}" for kind in own for name in wanted[kind] if name not in own[kind]), None)

    def numbers(self, names: list[str]) -> np.ndarray:
        if self.numeric is None:
            return np.empty((self.count, 0), np.float32)
        if names == self.numeric_names:
            return self.numeric
        return self.numeric[:, pd.Index(self.numeric_names, dtype=object).get_indexer(names)]

    def encoded(self, encoding: Encoding, what: str) -> Encoded:
        columns, categories = {column.name: column for column in self.categorical}, encoding["categories"]
        codes = [columns[name].lookup(vocabulary) for name, vocabulary in categories.items()]
        kinds = _joined(codes, self.count)
        count, sizes = kinds.max(initial=-1) + 1, [len(vocabulary) for vocabulary in categories.values()]
        require_memory(16 * (self.count * len(encoding["numeric"]) + count * sum(sizes)), what)
        one_hot = np.zeros((count, sum(sizes)), np.float32)
        for start, places in zip(np.cumsum(sizes) - sizes, codes, strict=True):
            one_hot[kinds, start + places] = 1
        return Encoded(self.numbers(encoding["numeric"]), one_hot, kinds)


@dataclass(frozen=True)
class Encoded:
    """Unscaled rows: the numbers, then each category one-hot. Rows of the same categories share that part."""

    numbers: np.ndarray
    one_hot: np.ndarray  # [kinds, channels]
    kinds: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        if not self.one_hot.shape[1]:
            return self.numbers.take(rows, 0)
        one_hot = self.one_hot.take(self.kinds.take(rows), 0)
        return np.concatenate([self.numbers.take(rows, 0), one_hot], 1) if self.numbers.shape[1] else one_hot

    def whole(self) -> np.ndarray:
        if not self.one_hot.shape[1]:
            return self.numbers
        require_memory(16 * len(self.kinds) * (self.numbers.shape[1] + self.one_hot.shape[1]), "One-hot features")
        return self[np.arange(len(self.kinds))]

    def signatures(self, encoding: Encoding) -> np.ndarray:
        scaling = encoding["input_shift"], encoding["input_scale"]
        if not self.numbers.shape[1]:
            return signatures.embed(self.one_hot, *scaling)[self.kinds]
        count = 1 + len(self.kinds) * (self.numbers.shape[1] + self.one_hot.shape[1]) // _ENTRIES_AT_ONCE
        blocks = np.array_split(np.arange(len(self.kinds)), count)
        return np.concatenate([signatures.embed(self[rows], *scaling) for rows in blocks])


def in_words(encoding: Encoding, untrained: dict[str, list[str]], prefix: str = "") -> str:
    numeric, categories = [name.removeprefix(prefix) for name in encoding["numeric"]], encoding["categories"]
    counted = [f"{name.removeprefix(prefix)} ({len(values)})" for name, values in categories.items()]
    kinds = [f"numeric: {listed(numeric)}"] * bool(numeric) + [f"categorical: {listed(counted)}"] * bool(counted)
    absent = [f"{name.removeprefix(prefix)} {listed(untrained[name])}" for name in categories if name in untrained]
    kinds += [f"never in training: {phrase}" for phrase in absent]
    if numeric and encoding["constants"]:
        kinds.append(f"constant in training: {listed(numeric[i] for i in encoding['constants'])}")
    return "; ".join(kinds)


def _joined(codes: list[np.ndarray], count: int) -> np.ndarray:
    """From several codes for each row to one, which numbers the distinct rows in sorted order."""
    kinds = np.zeros(count, np.int64)
    for more in codes:
        kinds = pd.factorize(kinds * (more.max(initial=0) + 1) + more, sort=True)[0]
    return kinds
