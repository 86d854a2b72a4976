"""Which rows of a node matrix belong to which graph."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor


class Segments:
    """Graphs stored one after another: graph g has rows `ptr[g]` to `ptr[g + 1]`.

    Passing one in place of a batch vector shares the bookkeeping between layers, and on a GPU spares the
    synchronisation that counting the graphs needs.
    """

    def __init__(self, ptr: Tensor, num_nodes: int, *, check: bool = True) -> None:
        """Checking `ptr` waits for its device, so make the segments on the CPU and move them with `to`."""
        if check:
            bounds = ptr.detach().cpu().numpy()
            whole = bounds.dtype.kind == "i" and bounds.ndim == 1 and len(bounds) > 0
            if not whole or bounds[0] != 0 or bounds[-1] != num_nodes or (bounds[1:] < bounds[:-1]).any():
                raise ValueError(f"ptr must be integers that rise from 0 to the {num_nodes} nodes, not {bounds}")
        self.ptr = ptr.long()
        self.num_nodes = num_nodes
        self.num_graphs = len(ptr) - 1

    @classmethod
    def uniform(cls, num_graphs: int, nodes_each: int, device: torch.device) -> Segments:
        return cls(torch.arange(num_graphs + 1, device=device) * nodes_each, num_graphs * nodes_each, check=False)

    @classmethod
    def from_sorted(cls, batch: Tensor) -> Segments:
        """One segment for each graph that has a node."""
        sizes = batch.unique_consecutive(return_counts=True)[1]
        return cls(torch.nn.functional.pad(sizes.cumsum(0), (1, 0)), len(batch), check=False)

    @cached_property
    def sizes(self) -> Tensor:
        return self.ptr.diff()

    @cached_property
    def index(self) -> Tensor:
        """PyG's batch vector."""
        if self.ptr.is_cpu:  # torch starts its threads for this, which costs more than the work
            return torch.from_numpy(np.repeat(np.arange(self.num_graphs), self.sizes.numpy()))
        return torch.repeat_interleave(self.sizes, output_size=self.num_nodes)

    def to(self, device: torch.device, non_blocking: bool = False) -> Segments:
        return Segments(self.ptr.to(device, non_blocking=non_blocking), self.num_nodes, check=False)


Membership = Tensor | Segments | None
"""A batch vector, prepared segments, or None for a single graph."""


def graph_index(x: Tensor, batch: Membership) -> tuple[Tensor, int]:
    """Each row's graph, and the number of graphs."""
    if isinstance(batch, Segments):
        return batch.index, batch.num_graphs
    if batch is None:
        return x.new_zeros(len(x), dtype=torch.long), 1
    return batch, int(batch.max()) + 1 if len(batch) else 0


def graph_sum(x: Tensor, index: Tensor, num_graphs: int) -> Tensor:
    """[nodes, H] to [graphs, H]."""
    return x.new_zeros(num_graphs, x.shape[1]).scatter_add(0, index[:, None].expand_as(x), x)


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
    if bool((batch[1:] >= batch[:-1]).all()):
        return function(x, Segments.from_sorted(batch))
    ordered, order = batch.sort(stable=True)
    return function(x[order], Segments.from_sorted(ordered))[order.argsort()]
