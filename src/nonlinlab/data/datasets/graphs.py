"""Graphs in memory, whatever file they came from."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch

from nonlinlab.data.batch import MAIN, Batch
from nonlinlab.data.datasets import signatures
from nonlinlab.data.datasets.bounds import Measured
from nonlinlab.data.datasets.dataset import EDGE_WEIGHT, Collate, Dataset, Encoding, Spec, Split, gather
from nonlinlab.data.datasets.edges import merged_edges
from nonlinlab.data.datasets.features import Encoded, Features, in_words
from nonlinlab.data.datasets.screening import Screen
from nonlinlab.data.datasets.targets import Labels
from nonlinlab.data.readers.options import Reading
from nonlinlab.data.tables.columns import Column
from nonlinlab.errors import UserError, listed
from nonlinlab.linalg import Segments

_ONE_HOT_DEGREES = 32
_DEGREES = ["log_degree", *(f"degree_{degree}" for degree in range(_ONE_HOT_DEGREES))]
_BY_PLACE = re.compile(r"x\d+|(edges|graphs)\..*_\d+")
_OWNERS = {"edge_attr": "edges", "graph_attr": "graphs"}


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
    edge_features: Features | None = None
    graph_features: Features | None = None
    groups: Column | None = None

    def __post_init__(self) -> None:
        self.single_batch, self.domain = self.per_node, "nodes" if self.per_node else "graphs"
        if self.per_node and self.graph_features:
            raise UserError("data.graph_features has no meaning for data=nodes, which is one graph.")
        self.ptr = np.concatenate([[0], np.cumsum(self.sizes)])
        if self.numeric is not None and not self.numeric_names:
            self.numeric_names = [f"x{i}" for i in range(self.numeric.shape[1])]
        self.nodes = Features(self.ptr[-1], self.numeric, self.numeric_names, self.categorical, self.vouched)
        self.has_weights = self.weights is not None  # even if they are all 1
        kinds = self.edge_features.kinds() if self.edge_features else None
        merged = merged_edges(self.edges, self.weights, kinds, self.ptr[-1], self.directed, self.source)
        self.edges, self.weights, rows = merged
        if self.edge_features and rows is not None:
            self.edge_features = self.edge_features.take(rows)
        self.edge_ptr = np.searchsorted(self.edges[1], self.ptr)
        further = {"edge_attr": self.edge_features, "graph_attr": self.graph_features}
        self.further = {name: features for name, features in further.items() if features}

    def contents(self) -> Iterator[np.ndarray | None]:
        yield from (self.sizes, self.edges, self.weights)
        for features in (self.nodes, *self.further.values()):
            yield from features.contents()

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.nodes, None if self.per_node else self.ptr)

    def describe(self, train: np.ndarray, used: np.ndarray | None = None) -> Spec:
        if self.labels is None:
            found = f" Unused in it: {listed(self.reading.unused)}." * bool(self.reading.unused)
            found += f" It lacks: {listed(self.reading.absent)}." * bool(self.reading.absent)
            raise UserError(
                f"{self.source} has no labels: no label column, array y or TU labels file.{found} "
                "To name a column or array, set data.label=NAME."
            )
        if self.edges.size == 0:
            raise UserError(f"{self.source}: no graph has an edge.")
        target = self.labels.describe(train, used)
        for screen in [self._screen, *([Screen(self.graph_features, None)] if self.graph_features else [])]:
            screen.refuse_label_copies(self.labels, train if used is None else used, self.source)
        left_out, training = self._screen.identifiers, self._rows_of(train)
        has_features = bool({*self.nodes.names} - {*left_out})
        parts = {"x": self.nodes if has_features else self._degrees(), **self.further}
        encodings, untrained = {}, dict[str, list[str]]()
        for name, features in parts.items():
            encodings[name] = features.describe(training[name], self.per_node, self.source, left_out)
            untrained |= {} if self.per_node else features.untrained(encodings[name], training[name])
        of_nodes = encodings.pop("x") | ({} if has_features else {"numeric": []})
        return Spec(
            domain=self.domain,
            in_channels=len(of_nodes["input_scale"]),
            left_out=left_out,
            untrained=untrained,
            further=encodings,
            **of_nodes,
            **target,
        )

    def nodes_of(self, samples: np.ndarray) -> np.ndarray:
        """Those of the samples' batch."""
        return np.arange(self.ptr[-1]) if self.per_node else ranges(self.ptr[samples], self.sizes[samples])

    def _rows_of(self, samples: np.ndarray) -> dict[str, np.ndarray]:
        """For each input, the rows that belong to these samples."""
        if self.per_node:
            return {"x": samples, "edge_attr": np.arange(self.edges.shape[1])}
        edges = ranges(self.edge_ptr[samples], self.edge_ptr[samples + 1] - self.edge_ptr[samples])
        return {"x": self.nodes_of(samples), "edge_attr": edges, "graph_attr": samples}

    def _degrees(self) -> Features:
        """For graphs with no features at all."""
        degree = np.bincount(self.edges[1], minlength=self.nodes.count)
        one_hot = np.eye(_ONE_HOT_DEGREES, dtype=np.float32)[degree.clip(max=_ONE_HOT_DEGREES - 1)]
        return Features(len(degree), np.column_stack([np.log1p(degree).astype(np.float32), one_hot]), _DEGREES)

    def _lacks(self, what: str) -> UserError:
        names = [name for features in (self.nodes, *self.further.values()) for name in features.names]
        return UserError(f"{self.source} lacks the model's {what}. It has: {listed([*names, *self.reading.unused])}.")

    def _features_for(self, name: str, encoding: Encoding) -> Features:
        features = self.nodes if name == "x" else self.further.get(name, Features(0))
        if lacking := features.lacking(encoding):
            raise self._lacks(lacking)
        return features

    def _encoded(self, spec: Spec, name: str) -> Encoded:
        encoding, what = spec.encodings[name], f"The {_OWNERS.get(name, 'nodes')[:-1]} features of {self.source}"
        if name == "x" and not (spec.numeric or spec.categories):
            return self._degrees().encoded(encoding | {"numeric": _DEGREES}, what)
        features = self._features_for(name, encoding)
        # An array's columns are known by their places, so one more may have moved them all.
        own = [feature for feature in features.names if _BY_PLACE.fullmatch(feature)]
        known = {*encoding["numeric"], *encoding["categories"]}
        if self.node_rows is None and known & {*own} and (extra := {*own} - known - {*spec.left_out}):
            kind = "numeric features" if name == "x" else f"columns of {name}"
            raise UserError(f"{self.source} has {len(own)} {kind}, the model's data had {len(own) - len(extra)}.")
        return features.encoded(encoding, what)

    def features(self, spec: Spec, name: str = "x") -> np.ndarray:
        """The input x, edge_attr or graph_attr, unscaled: the numeric features, then each categorical one, one-hot."""
        return self._encoded(spec, name).whole()

    def encode(self, spec: Spec, with_targets: bool = True) -> Collate:
        encoded = {name: self._encoded(spec, name) for name in spec.encodings}
        if spec.weighted and not self.has_weights and self.edges.size:
            raise self._lacks("edge weights, which data.columns.weight=NAME can name")
        if with_targets and self.labels is None:
            raise self._lacks("labels to score against, which data.label=NAME can name")
        targets = {MAIN: self.labels.encode(spec.target, spec.outputs) if with_targets and self.labels else None}
        of_edges = {"edge_weight": self.weights}

        def graphs(indices: np.ndarray) -> Batch:
            rows, ptr = self._rows_of(indices), np.concatenate([[0], np.cumsum(self.sizes[indices])])
            shifts = np.repeat(ptr[:-1] - self.ptr[indices], self.edge_ptr[indices + 1] - self.edge_ptr[indices])
            inputs = {
                **{name: torch.from_numpy(values[rows[name]]) for name, values in encoded.items()},
                "edge_index": torch.from_numpy(self.edges.take(rows["edge_attr"], 1) + shifts),
                "batch": Segments(torch.from_numpy(ptr), int(ptr[-1]), check=False),
                **gather(of_edges, rows["edge_attr"]),
            }
            return Batch(inputs, gather(targets, indices), len(indices))

        if not self.per_node:
            return graphs
        whole = {name: values.whole() for name, values in encoded.items()} | {"edge_index": self.edges}

        def nodes(indices: np.ndarray) -> Batch:
            inputs = gather({**whole, **of_edges}, slice(None))
            batch = {"batch": Segments(torch.from_numpy(self.ptr), int(self.ptr[-1]))}
            return Batch(inputs | batch, gather(targets, indices), len(indices), torch.from_numpy(indices))

        return nodes

    def signatures(self, spec: Spec) -> np.ndarray:
        if spec.numeric or spec.categories:
            own = self._encoded(spec, "x").signatures(spec.encodings["x"])
        else:  # degrees change as a graph grows, and the edges tell them anyway
            own = signatures.embed(np.zeros((self.ptr[-1], 1)))
        further = {name: self._encoded(spec, name).signatures(encoding) for name, encoding in spec.further.items()}
        placed = signatures.in_neighbourhood(own, self.edges, self.weights, further.get("edge_attr"))
        if not self.per_node:
            return (signatures.pooled(placed, self.sizes) + further.get("graph_attr", 0))[None]
        # A node stays itself when the graph grows around it, and when the rows of an array are shuffled.
        return np.stack([own + signatures.of_ids(self.ids), placed])

    def measured(self, spec: Spec) -> list[Measured]:
        places = {
            "x": self._place,
            "edge_attr": lambda edge: self._place(self.edges[1, edge]),
            "graph_attr": lambda graph: f"{self.source}, graph {self.ids[graph]}",
        }
        of_features = [
            Measured(encoding["numeric"], self._features_for(name, encoding).numbers(encoding["numeric"]), places[name])
            for name, encoding in spec.encodings.items()
        ]
        weights = np.ones(min(1, self.edges.size)) if self.weights is None else self.weights
        advice = "" if spec.weighted else " To leave the weights out, set data.ignore=[weight]."
        return [*of_features, Measured([EDGE_WEIGHT], weights[:, None], places["edge_attr"], advice=advice)]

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
        graphs = len(self) - len(self.problems)
        return {
            "samples": f"{nodes}, in one graph" if self.per_node else f"{graphs:,} graphs, with {nodes}",
            "features": in_words(spec.encodings["x"], spec.untrained) or "none, so the nodes' degrees stand in",
            **{_OWNERS[k]: in_words(one, spec.untrained, f"{_OWNERS[k]}.") for k, one in spec.further.items()},
        }


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`arange(start, start + count)` for each pair, joined."""
    return np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)
