"""From a row for each node to a row for each graph."""

from collections.abc import Sequence

import torch
from torch import Tensor

from nonlinlab.linalg.segments import Membership, Segments, graph_index, graph_sum

POOLINGS = ("mean", "sum", "root", "max")


def pool(states: Sequence[Tensor], batch: Membership, pooling: str) -> Tensor:
    """Each [nodes, H] pooled over each graph, side by side. "root" divides the sum by √nodes."""
    index, count = graph_index(states[0], batch)
    reduce = _graph_max if pooling == "max" else graph_sum
    # Half precision stops counting at a few hundred nodes.
    pooled = torch.cat([reduce(x.float() if x.element_size() < 4 else x, index, count) for x in states], 1)
    if pooling in ("sum", "max"):
        return pooled
    sizes = batch.sizes if isinstance(batch, Segments) else graph_sum(torch.ones_like(index), index, count)
    divisor = sizes.clamp_min(1).to(pooled.dtype)[:, None]
    return pooled / (divisor if pooling == "mean" else divisor.sqrt())


def _graph_max(x: Tensor, index: Tensor, count: int) -> Tensor:
    return x.new_zeros(count, x.shape[1]).scatter_reduce(0, index[:, None].expand_as(x), x, "amax", include_self=False)
