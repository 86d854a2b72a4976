"""Which rows of a node matrix belong to which graph."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from nonlinlab.linalg.indexing import add_rows
from nonlinlab.linalg.tracing import is_traced, known


class Segments:
    """Graphs stored one after another: graph g has rows `ptr[g]` to `ptr[g + 1]`.

    Passing one in place of a batch vector shares the bookkeeping between layers, and on a GPU spares the
    synchronisation that counting the graphs needs.
    """

    def __init__(self, ptr: Tensor, num_nodes: int, *, check: bool = True, equal_sizes: bool | None = None) -> None:
        """Make the segments on the CPU and move them with `to`: elsewhere, checking `ptr` waits for the device, and
        graphs of `equal_sizes`, which have a faster path, go unnoticed.
        """
        if check and not _covers(ptr.cpu(), num_nodes):
            raise ValueError(f"ptr must be integers that rise from 0 to the {num_nodes} nodes, not {ptr}")
        self.ptr = ptr.long()
        self.num_nodes = num_nodes
        self.num_graphs = ptr.shape[0] - 1
        # The compiler cannot trace `functools.cached_property`.
        self._sizes: Tensor | None = None
        self._index: Tensor | None = None
        if equal_sizes is None:
            equal_sizes = _all_equal(_read_sizes(ptr)) if self._is_readable() else known(self.num_graphs == 1)
        self.equal_sizes = equal_sizes

    @classmethod
    def uniform(cls, num_graphs: int, nodes_each: int, device: torch.device) -> Segments:
        ptr = torch.arange(num_graphs + 1, device=device) * nodes_each
        return cls(ptr, num_graphs * nodes_each, check=False, equal_sizes=True)

    @classmethod
    def from_sorted(cls, batch: Tensor) -> Segments:
        """One segment for each graph that has a node."""
        sizes = batch.unique_consecutive(return_counts=True)[1]
        equal = not is_traced() and _all_equal(sizes.cpu().numpy())
        return cls(torch.nn.functional.pad(sizes.cumsum(0), (1, 0)), len(batch), check=False, equal_sizes=equal)

    @property
    def sizes(self) -> Tensor:
        if self._sizes is None:
            self._sizes = self.ptr.diff()
        return self._sizes

    @property
    def index(self) -> Tensor:
        """PyG's batch vector."""
        if self._index is None:
            if self._is_readable():  # torch starts its threads for this, which costs more than the work
                self._index = torch.from_numpy(np.repeat(np.arange(self.num_graphs), _read_sizes(self.ptr)))
            else:
                self._index = torch.repeat_interleave(self.sizes, output_size=self.num_nodes)
        return self._index

    def to(self, device: torch.device, non_blocking: bool = False) -> Segments:
        ptr = self.ptr.to(device, non_blocking=non_blocking)
        return Segments(ptr, self.num_nodes, check=False, equal_sizes=self.equal_sizes)

    def _is_readable(self) -> bool:
        return self.ptr.is_cpu and not is_traced()


def _covers(ptr: Tensor, num_nodes: int) -> bool:
    whole = ptr.dtype.is_signed and not ptr.is_floating_point() and ptr.ndim == 1 and len(ptr) > 0
    return whole and bool(ptr[0] == 0 and ptr[-1] == num_nodes and (ptr.diff() >= 0).all())


def _read_sizes(ptr: Tensor) -> np.ndarray:
    bounds = ptr.numpy(force=True)
    return bounds[1:] - bounds[:-1]


def _all_equal(sizes: np.ndarray) -> bool:
    return bool((sizes == sizes[:1]).all())


Membership = Tensor | Segments | None
"""A batch vector, prepared segments, or None for a single graph."""


def segments_of(x: Tensor, ptr: Tensor, equal_sizes: bool) -> Segments:
    """The segments of x again, inside a registered operator, which takes only tensors and plain values."""
    return Segments(ptr, x.shape[0], check=False, equal_sizes=equal_sizes)


def graph_index(x: Tensor, batch: Membership) -> tuple[Tensor, int]:
    """Each row's graph, and the number of graphs."""
    if isinstance(batch, Segments):
        return batch.index, batch.num_graphs
    if batch is None:
        return x.new_zeros(len(x), dtype=torch.long), 1
    return batch, int(batch.max()) + 1 if len(batch) else 0


def graph_sum(x: Tensor, index: Tensor, num_graphs: int) -> Tensor:
    """[nodes, ...] to [graphs, ...]."""
    return add_rows(x.new_zeros(num_graphs, *x.shape[1:]), index, x)


def per_graph(function: Callable[[Tensor, Segments], Tensor], x: Tensor, batch: Membership) -> Tensor:
    """Bring any accepted input to [nodes, H] in graph order and in full precision, and the result back."""
    if not x.is_floating_point():
        raise TypeError(f"x must be a real floating-point tensor, not {x.dtype}")
    if x.ndim < 2 or (batch is not None and x.ndim != 2):
        raise ValueError(f"x must be [..., nodes, H], or [nodes, H] with a batch vector, not {list(x.shape)}")
    if x.element_size() < 4:
        return per_graph(function, x.float(), batch).to(x.dtype)
    if torch.is_autocast_enabled(x.device.type):
        with torch.autocast(x.device.type, enabled=False):
            return per_graph(function, x, batch)
    if x.numel() == 0:
        return x.clone()
    if batch is None:
        segments = Segments.uniform(math.prod(x.shape[:-2]), x.shape[-2], x.device)
        return function(x.flatten(0, -2), segments).view(x.shape)
    if isinstance(batch, Segments):
        if batch.num_nodes != len(x):
            raise ValueError(f"the segments hold {batch.num_nodes} nodes, but x has {len(x)}")
        return function(x, batch)
    if batch.shape != x.shape[:1] or batch.is_floating_point():
        raise ValueError(f"batch must hold one integer for each of the {len(x)} nodes")
    if not torch.compiler.is_compiling() and bool((batch[1:] >= batch[:-1]).all()):
        return function(x, Segments.from_sorted(batch))
    ordered, order = batch.sort(stable=True)
    return function(x[order], Segments.from_sorted(ordered))[order.argsort()]
