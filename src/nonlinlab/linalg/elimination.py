"""The plan for factorising sparse matrices that have a graph's pattern."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from nonlinlab.linalg import levels
from nonlinlab.linalg.cpu import pattern
from nonlinlab.linalg.cpu.compilation import array
from nonlinlab.linalg.dispatch import Operator, choose_backend
from nonlinlab.linalg.vmap_rules import one_by_one


def elimination_ranks(edge_index: Tensor, num_nodes: int) -> Tensor:
    """[nodes]: each one's place in an order by minimum degree. It is computed on the host, whatever the device.

    Raises:
        ValueError: if a connected graph is so dense that its elimination would take too long.
    """
    return _RANKS(_checked(edge_index), num_nodes)


class Elimination:
    """What `projector` needs to know of some graphs. One serves all channels, all layers and both passes.

    Args:
        ranks: these nodes' part of the `elimination_ranks` of a larger set of graphs, to spare the ordering. Any
            numbers give the same results, but bad ones take longer.
    """

    def __init__(self, edge_index: Tensor, num_nodes: int, ranks: Tensor | None = None) -> None:
        if ranks is not None and ranks.shape != (num_nodes,):
            raise ValueError(f"ranks must be [{num_nodes}], one for each node, not {list(ranks.shape)}")
        self.edge_index, self.num_nodes, self.backend = _checked(edge_index), num_nodes, choose_backend(edge_index)
        # The backend's arrays, joined into one on the device, and their sizes on the host.
        self.joined, self.sizes = _PLAN(edge_index, ranks, num_nodes, self.backend)


def _checked(edge_index: Tensor) -> Tensor:
    if edge_index.ndim != 2 or edge_index.shape[0] != 2 or edge_index.is_floating_point():
        raise ValueError(
            f"edge_index must be [2, edges] of integers, not {list(edge_index.shape)} of {edge_index.dtype}"
        )
    return edge_index


def _ranks(edge_index: Tensor, num_nodes: int) -> Tensor:
    return torch.from_numpy(pattern.ranks_of(array(edge_index.cpu().long()), num_nodes)).to(edge_index.device)


def _plan(edge_index: Tensor, ranks: Tensor | None, num_nodes: int, backend: str) -> tuple[Tensor, Tensor]:
    edges = array(edge_index.cpu().long())
    made = pattern.pattern_of(edges, pattern.ranks_of(edges, num_nodes) if ranks is None else array(ranks.cpu()))
    parts = made if backend == "numba" else levels.parts_of(made)
    joined = torch.from_numpy(np.concatenate(parts, dtype=np.int32))
    return joined.to(edge_index.device, non_blocking=True), torch.tensor([len(part) for part in parts])


def _fake_plan(edge_index: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    joined, sizes = (torch.library.get_ctx().new_dynamic_size() for _ in range(2))
    return edge_index.new_empty(joined, dtype=torch.int32), torch.empty(sizes, dtype=torch.long)


_RANKS = Operator(
    "elimination_ranks",
    _ranks,
    fake=lambda edge_index, num_nodes: edge_index.new_empty(num_nodes, dtype=torch.long),
    vmap=one_by_one,
)
_PLAN = Operator("elimination", _plan, fake=_fake_plan, vmap=one_by_one)
