"""Graphs in memory, whatever file they came from."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import torch

from nonlinlab.data.batch import MAIN, Batch
from nonlinlab.data.datasets import screening, signatures
from nonlinlab.data.datasets.bounds import Measured
from nonlinlab.data.datasets.dataset import EDGE_WEIGHT, Collate, Dataset, Spec, Split, gather
from nonlinlab.data.datasets.edges import merged_edges
from nonlinlab.data.datasets.scaling import fit_scaling
from nonlinlab.data.datasets.targets import Labels
from nonlinlab.data.limits import MOST_CATEGORIES, require_memory
from nonlinlab.data.readers.options import Reading
from nonlinlab.data.tables.columns import Column
from nonlinlab.errors import UserError, listed
from nonlinlab.linalg import Segments

_ONE_HOT_DEGREES = 32


@dataclass
class Graphs(Dataset):
    """Many graphs, or with `per_node` one graph whose nodes are the samples. Nodes are numbered through all graphs."""

    sizes: np.ndarray  # [graphs]
    edges: np.ndarray  # [2, edges]: sources, then targets
    ids: np.ndarray
    labels: Labels | None = None
    weights: np.ndarray | None = None
    numeric: np.ndarray | None = None  # [nodes, features]
    numeric_names: list[str] = field(default_factory=list)
    categorical: list[Column] = field(default_factory=list)
    split: Split | list[Split] | None = None
    directed: bool = True  # if not, an edge listed one way also runs the other
    per_node: bool = False
    generated: bool = False
    source: str = "the data"
    vouched: list[str] | None = None  # if set, all features but these are screened, as a file's columns need to be
    node_rows: Column | None = None  # any column with a cell for each node, for its file and row
    reading: Reading = field(default_factory=Reading)

    def __post_init__(self) -> None:
        self.single_batch, self.domain = self.per_node, "nodes" if self.per_node else "graphs"
        self.ptr = np.concatenate([[0], np.cumsum(self.sizes)])
        if self.numeric is not None and not self.numeric_names:
            self.numeric_names = [f"x{i}" for i in range(self.numeric.shape[1])]
        self.has_weights = self.weights is not None  # even if they are all 1
        self.edges, self.weights = merged_edges(self.edges, self.weights, self.ptr[-1], self.directed, self.source)

    def contents(self) -> Iterator[np.ndarray | None]:
        yield from (self.sizes, self.edges, self.weights, self.numeric)
        for column in self.categorical:
            yield from (column.names[0], np.array(column.names[1]))

    @cached_property
    def _screen(self) -> screening.Screen:
        ptr = None if self.per_node else self.ptr
        return screening.Screen(self.numeric, self.numeric_names, self.categorical, ptr, self.vouched)

    def describe(self, train: np.ndarray, used: np.ndarray | None = None) -> Spec:
        if self.labels is None:
            found = f" Unused in it: {listed(self.reading.unused)}." * bool(self.reading.unused)
            raise UserError(
                f"{self.source} has no labels: no label column, array y or TU labels file.{found} "
                "To name a column or array, set data.label=NAME."
            )
        if self.edges.size == 0:
            raise UserError(f"{self.source}: no graph has an edge.")
        target = self.labels.describe(train, used)
        self._screen.refuse_label_copies(self.labels, train if used is None else used, self.source)
        left_out = self._screen.identifiers
        names = [name for name in self.numeric_names if name not in left_out]
        categories = {c.name: self._vocabulary(c) for c in self.categorical if c.name not in left_out}
        numbers = self._numbers(names, bool(categories))
        one_hot = sum(map(len, categories.values()))
        training = train if self.per_node else ranges(self.ptr[train], self.sizes[train])
        return Spec(
            domain=self.domain,
            in_channels=numbers.shape[1] + one_hot,
            numeric=names,
            categories=categories,
            left_out=left_out,
            untrained=self._untrained(categories, training),
            **fit_scaling(numbers, training, one_hot, self.per_node),
            **target,
        )

    def _vocabulary(self, column: Column) -> list[str]:
        name, values = column.name, column.names[1]
        if len(values) > MOST_CATEGORIES:
            raise UserError(
                f"{self.source}: {name} has {len(values):,} categories; the limit is {MOST_CATEGORIES:,}. "
                f"To leave it out, set data.ignore=[{name}]."
            )
        if self.vouched is not None and name not in self.vouched:
            column.refuse_spelling_variants(f"if they are two categories, set data.categorical=[{name}]")
        return values

    def _untrained(self, categories: dict[str, list[str]], nodes: np.ndarray) -> dict[str, list[str]]:
        untrained = {}
        for column in [] if self.per_node else self.categorical:
            codes, names = column.names
            present = set(pd.unique(codes[nodes]))
            if column.name in categories and (absent := [v for code, v in enumerate(names) if code not in present]):
                untrained[column.name] = absent
        return untrained

    def _numbers(self, names: list[str], has_categories: bool) -> np.ndarray:
        """The named numeric features, or for graphs with no features at all, those of the degree."""
        nodes = self.ptr[-1]
        if not names and not has_categories:
            degree = np.bincount(self.edges[1], minlength=nodes)
            one_hot = np.eye(_ONE_HOT_DEGREES, dtype=np.float32)[degree.clip(max=_ONE_HOT_DEGREES - 1)]
            return np.column_stack([np.log1p(degree).astype(np.float32), one_hot])
        places = pd.Index(self.numeric_names, dtype=object).get_indexer(names)
        if (places < 0).any():
            raise self._lacks(f"numeric feature {names[places.argmin()]}")
        if self.numeric is None:
            return np.empty((nodes, 0), np.float32)
        return self.numeric if names == self.numeric_names else self.numeric[:, places]

    def _lacks(self, what: str) -> UserError:
        found = listed([*self.numeric_names, *(column.name for column in self.categorical), *self.reading.unused])
        return UserError(f"{self.source} lacks the model's {what}. It has: {found}.")

    def features(self, spec: Spec) -> np.ndarray:
        """[nodes, in_channels], unscaled: the numeric features, then each categorical one, one-hot."""
        require_memory(16 * self.ptr[-1] * spec.in_channels, f"The node features of {self.source}")
        parts = [self._numbers(spec.numeric, bool(spec.categories))]
        # An array's columns are known by their places, so one more may have moved them all.
        extra = set(self.numeric_names) - {*spec.numeric, *spec.left_out}
        if spec.numeric and self.node_rows is None and any(re.fullmatch(r"x\d+", name) for name in extra):
            counts = len(self.numeric_names), len(self.numeric_names) - len(extra)
            raise UserError(f"{self.source} has {counts[0]} numeric features, the model's data had {counts[1]}.")
        columns = {column.name: column for column in self.categorical}
        for name, vocabulary in spec.categories.items():
            if name not in columns:
                raise self._lacks(f"categorical feature {name}")
            parts.append(np.eye(len(vocabulary), dtype=np.float32)[columns[name].lookup(vocabulary)])
        return np.concatenate(parts, 1) if len(parts) > 1 else parts[0]

    def encode(self, spec: Spec, with_targets: bool = True) -> Collate:
        x = self.features(spec)
        if spec.weighted and not self.has_weights and self.edges.size:
            raise self._lacks("edge weights, which data.columns.weight=NAME can name")
        if with_targets and self.labels is None:
            raise self._lacks("labels to score against, which data.label=NAME can name")
        targets = {MAIN: self.labels.encode(spec.target, spec.outputs) if with_targets and self.labels else None}
        of_edges = {"edge_weight": self.weights}
        edge_ptr = np.searchsorted(self.edges[1], self.ptr)

        def graphs(indices: np.ndarray) -> Batch:
            starts, sizes = self.ptr[indices], self.sizes[indices]
            counts = edge_ptr[indices + 1] - edge_ptr[indices]
            edges = ranges(edge_ptr[indices], counts)
            ptr = np.concatenate([[0], np.cumsum(sizes)])
            inputs = {
                "x": torch.from_numpy(x.take(ranges(starts, sizes), 0)),
                "edge_index": torch.from_numpy(self.edges.take(edges, 1) + np.repeat(ptr[:-1] - starts, counts)),
                "batch": Segments(torch.from_numpy(ptr), int(ptr[-1]), check=False),
            }
            return Batch(inputs | gather(of_edges, edges), gather(targets, indices), len(indices))

        def nodes(indices: np.ndarray) -> Batch:
            inputs = {
                "x": torch.from_numpy(x),
                "edge_index": torch.from_numpy(self.edges),
                "batch": Segments(torch.from_numpy(self.ptr), len(x)),
            }
            rows = torch.from_numpy(indices)
            return Batch(inputs | gather(of_edges, slice(None)), gather(targets, indices), len(indices), rows)

        return nodes if self.per_node else graphs

    def signatures(self, spec: Spec) -> np.ndarray:
        if spec.numeric or spec.categories:
            own = signatures.embed(self.features(spec), spec.input_shift, spec.input_scale)
        else:  # degrees change as a graph grows, and the edges tell them anyway
            own = signatures.embed(np.zeros((self.ptr[-1], 1)))
        placed = signatures.in_neighbourhood(own, self.edges, self.weights)
        if not self.per_node:
            return signatures.pooled(placed, self.sizes)[None]
        # A node stays itself when the graph grows around it, and when the rows of an array are shuffled.
        return np.stack([own + signatures.of_ids(self.ids), placed])

    def measured(self, spec: Spec) -> list[Measured]:
        weights = np.ones(min(1, self.edges.size)) if self.weights is None else self.weights
        advice = "" if spec.weighted else " To leave the weights out, set data.ignore=[weight]."
        return [
            Measured(spec.numeric, self._numbers(spec.numeric, True), self._place),
            Measured([EDGE_WEIGHT], weights[:, None], lambda edge: self._place(self.edges[1, edge]), advice=advice),
        ]

    def _place(self, node: int) -> str:
        if self.node_rows is not None:
            return f"{self.node_rows.source}, row {self.node_rows.cells.index[node]}"
        graph = np.searchsorted(self.ptr, node, "right") - 1
        return f"{self.source}, node {self.ids[node]}" if self.per_node else f"{self.source}, graph {self.ids[graph]}"

    def overview(self, spec: Spec) -> dict[str, str]:
        both_ways = not self.directed
        count = int((self.edges[0] <= self.edges[1]).sum()) if both_ways else self.edges.shape[1]
        edges = f"{count:,} {'weighted ' * (self.weights is not None)}{'undirected edges' if both_ways else 'arcs'}"
        nodes = f"{self.ptr[-1]:,} nodes and {edges}"
        kinds = [f"numeric: {listed(spec.numeric)}"] * bool(spec.numeric)
        categories = [f"{name} ({len(values)})" for name, values in spec.categories.items()]
        kinds += [f"categorical: {listed(categories)}"] * bool(categories)
        kinds += [f"never in training: {name} {listed(values)}" for name, values in spec.untrained.items()]
        if spec.numeric and spec.constants:
            kinds.append(f"constant in training: {listed(spec.numeric[i] for i in spec.constants)}")
        return {
            "samples": f"{nodes}, in one graph" if self.per_node else f"{len(self):,} graphs, with {nodes}",
            "features": "; ".join(kinds) or "none, so the nodes' degrees stand in",
        }


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`arange(start, start + count)` for each pair, joined."""
    return np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)
