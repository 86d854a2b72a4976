"""Graphs in memory, whatever file they came from."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch

from nonlinlab.data.columns import Column
from nonlinlab.data.dataset import Batch, Collate, Dataset, Spec, Split, gather
from nonlinlab.data.limits import MOST_CATEGORIES, require_memory
from nonlinlab.data.targets import Labels
from nonlinlab.errors import UserError
from nonlinlab.linalg import Segments

_ONE_HOT_DEGREES = 32


@dataclass
class Graphs(Dataset):
    """Many graphs, or with `per_node` one graph whose nodes are the samples.

    Nodes are numbered through all graphs, in order. Edges are put in a canonical order and repeated ones merged,
    so that the same graphs give the same numbers from any format.
    """

    sizes: np.ndarray  # [graphs]
    edges: np.ndarray  # [2, edges]: sources, then targets
    ids: np.ndarray
    labels: Labels | None = None
    weights: np.ndarray | None = None
    numeric: np.ndarray | None = None  # [nodes, features]
    numeric_names: list[str] = field(default_factory=list)
    categorical: list[Column] = field(default_factory=list)
    split: Split | None = None
    directed: bool = True  # if not, an edge listed one way also runs the other
    per_node: bool = False
    generated: bool = False
    source: str = "the data"

    def __post_init__(self) -> None:
        self.single_batch, self.domain = self.per_node, "nodes" if self.per_node else "graphs"
        self.ptr = np.concatenate([[0], np.cumsum(self.sizes)])
        if self.numeric is not None and not self.numeric_names:
            self.numeric_names = [f"x{i}" for i in range(self.numeric.shape[1])]
        for column in self.categorical:
            column.refuse(column.missing, f"{column.name} is missing.")
        self._merge_edges()

    def _merge_edges(self) -> None:
        nodes = self.ptr[-1]
        keys = self.edges[1].astype(np.int64) * nodes + self.edges[0]
        if self.weights is None or (self.weights == 1).all():
            keys = np.sort(keys if self.directed else np.concatenate([keys, keys % nodes * nodes + keys // nodes]))
            keys, self.weights = keys[np.diff(keys, prepend=-1) > 0], None
        else:
            keys, places = np.unique(keys, return_inverse=True)
            weights: np.ndarray = np.bincount(places, self.weights)  # parallel edges add up
            if not self.directed:
                both = np.tile(weights, 2)
                keys, places = np.unique(
                    np.concatenate([keys, keys % nodes * nodes + keys // nodes]), return_inverse=True
                )
                weights = np.empty(len(keys))
                weights[places] = both
                if not np.allclose(weights[places], both, rtol=1e-6, atol=0):
                    raise UserError(
                        f"{self.source}: an edge is listed both ways with different weights. "
                        "If the graph is directed, set data.directed=true."
                    )
            self.weights = weights
        self.edges = np.stack([keys % nodes, keys // nodes])

    def contents(self) -> Iterator[np.ndarray | None]:
        yield from (self.sizes, self.edges, self.weights, self.numeric)
        for column in self.categorical:
            yield from (column.names[0], np.array(column.names[1]))

    def describe(self, train: np.ndarray) -> Spec:
        if self.labels is None:
            raise UserError(
                f"{self.source} has no labels: no label column (see data.label), array y or TU labels file."
            )
        categories = {column.name: column.names[1] for column in self.categorical}
        for name, values in categories.items():
            if len(values) > MOST_CATEGORIES:
                raise UserError(
                    f"{self.source}: {name} has {len(values):,} categories; the limit is {MOST_CATEGORIES:,}. "
                    f"To leave it out, set data.ignore=[{name}]."
                )
        numbers = self._numbers(self.numeric_names, bool(categories))
        seen = numbers[train if self.per_node else ranges(self.ptr[train], self.sizes[train])]
        # Indicators stay as they are: standardising a rare one would make it huge.
        indicator = ((seen == 0) | (seen == 1)).all(0)
        shift, spread = seen.mean(0, dtype=np.float64), seen.std(0, dtype=np.float64)
        constant = spread <= 1e-12 * abs(shift)
        one_hot = sum(map(len, categories.values()))
        return Spec(
            domain=self.domain,
            in_channels=numbers.shape[1] + one_hot,
            # A constant column becomes 1, not 0, which would leave a layer with no bias nothing to sum.
            input_shift=np.where(indicator, 0.0, shift - constant).tolist() + [0.0] * one_hot,
            input_scale=np.where(indicator | constant, 1.0, spread).tolist() + [1.0] * one_hot,
            numeric=self.numeric_names,
            categories=categories,
            **self.labels.describe(train),
        )

    def _numbers(self, names: list[str], has_categories: bool) -> np.ndarray:
        """The named numeric features, or for graphs with no features at all, those of the degree."""
        nodes = self.ptr[-1]
        if not names and not has_categories:
            degree = np.bincount(self.edges[1], minlength=nodes)
            one_hot = np.eye(_ONE_HOT_DEGREES, dtype=np.float32)[degree.clip(max=_ONE_HOT_DEGREES - 1)]
            return np.column_stack([np.log1p(degree).astype(np.float32), one_hot])
        if absent := [name for name in names if name not in self.numeric_names]:
            found = ", ".join(self.numeric_names[:10]) or "none"
            raise UserError(f"{self.source} lacks the model's numeric feature {absent[0]}. It has: {found}.")
        if self.numeric is None:
            return np.empty((nodes, 0), np.float32)
        if names == self.numeric_names:
            return self.numeric
        if self.numeric_names == [f"x{i}" for i in range(len(self.numeric_names))]:
            raise UserError(f"{self.source} has {len(self.numeric_names)} numeric features, the model {len(names)}.")
        return self.numeric[:, [self.numeric_names.index(name) for name in names]]

    def features(self, spec: Spec) -> np.ndarray:
        """[nodes, in_channels], unscaled: the numeric features, then each categorical one, one-hot."""
        require_memory(16 * self.ptr[-1] * spec.in_channels, f"The node features of {self.source}")
        parts = [self._numbers(spec.numeric, bool(spec.categories))]
        columns = {column.name: column for column in self.categorical}
        for name, vocabulary in spec.categories.items():
            if name not in columns:
                raise UserError(f"{self.source} lacks the model's categorical feature {name}.")
            parts.append(np.eye(len(vocabulary), dtype=np.float32)[columns[name].lookup(vocabulary)])
        return np.concatenate(parts, 1) if len(parts) > 1 else parts[0]

    def encode(self, spec: Spec, with_targets: bool = True) -> Collate:
        x = self.features(spec)
        if with_targets and self.labels is None:
            raise UserError(f"{self.source} has no labels to score against.")
        targets = self.labels.encode(spec.target, spec.outputs) if with_targets and self.labels else None
        edge_ptr = np.searchsorted(self.edges[1], self.ptr)

        def graphs(indices: np.ndarray) -> Batch:
            starts, sizes = self.ptr[indices], self.sizes[indices]
            counts = edge_ptr[indices + 1] - edge_ptr[indices]
            edges = ranges(edge_ptr[indices], counts)
            ptr = np.concatenate([[0], np.cumsum(sizes)])
            context = {
                "edge_index": torch.from_numpy(self.edges.take(edges, 1) + np.repeat(ptr[:-1] - starts, counts)),
                "batch": Segments(torch.from_numpy(ptr), int(ptr[-1])),
                "edge_weight": gather(self.weights, edges),
            }
            return Batch(
                torch.from_numpy(x.take(ranges(starts, sizes), 0)), context, gather(targets, indices), len(indices)
            )

        def nodes(indices: np.ndarray) -> Batch:
            context = {
                "edge_index": torch.from_numpy(self.edges),
                "batch": Segments(torch.from_numpy(self.ptr), len(x)),
                "edge_weight": None if self.weights is None else torch.from_numpy(self.weights),
            }
            return Batch(
                torch.from_numpy(x), context, gather(targets, indices), len(indices), torch.from_numpy(indices)
            )

        return nodes if self.per_node else graphs


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`arange(start, start + count)` for each pair, joined."""
    return np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)
