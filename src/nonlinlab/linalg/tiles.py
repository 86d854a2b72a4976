"""Uneven graphs as one batch of matrices."""

import torch
from torch import Tensor

from nonlinlab.linalg.segments import Segments


class Tiles:
    """Graphs cut into tiles of the mean graph's height, so that batched products serve uneven sizes.

    Padding at most doubles the rows, and the shapes are known without reading the device.
    """

    def __init__(self, segments: Segments) -> None:
        self.num_graphs, nodes = segments.num_graphs, segments.num_nodes
        self.height = -(-nodes // self.num_graphs)
        if segments.equal_sizes:
            self.slots = None
            return
        device = segments.ptr.device
        counts = (segments.sizes + self.height - 1) // self.height
        ends = counts.cumsum(0)
        tiles = torch.arange(nodes // self.height + self.num_graphs, device=device)
        self.owners = torch.searchsorted(ends, tiles, right=True).clamp_max(self.num_graphs - 1)
        offsets = (ends - counts) * self.height - segments.ptr[:-1]
        self.slots = torch.arange(nodes, device=device) + offsets[segments.index]

    def pack(self, x: Tensor) -> Tensor:
        if self.slots is not None:
            x = x.new_zeros(len(self.owners) * self.height, x.shape[1]).index_copy(0, self.slots, x)
        return x.reshape(-1, self.height, x.shape[1])

    def unpack(self, tiles: Tensor) -> Tensor:
        rows = tiles.flatten(0, 1)
        return rows if self.slots is None else rows[self.slots]

    def total(self, per_tile: Tensor) -> Tensor:
        """Sum over each graph's tiles."""
        if self.slots is None:
            return per_tile
        totals = per_tile.new_zeros(self.num_graphs, *per_tile.shape[1:])
        return totals.index_put((self.owners,), per_tile, accumulate=True)  # unlike index_add, deterministic on CUDA

    def spread(self, per_graph: Tensor) -> Tensor:
        """Repeat for each of the graph's tiles."""
        return per_graph if self.slots is None else per_graph[self.owners]
