"""The pairs of nodes that a graph's edges join, whatever their direction or number."""

from typing import Any

import torch
from torch import Tensor

from nonlinlab.linalg.cpu import links as kernels
from nonlinlab.linalg.dispatch import Operator
from nonlinlab.linalg.elimination import Elimination
from nonlinlab.linalg.indexing import add_rows, take_rows
from nonlinlab.linalg.vmap_rules import one_by_one


class Links:
    """Edge e belongs to link `of_edge[e]`, which joins the nodes `ends[:, link]`.

    A link's weight is half the sum of its edges' |weights|, so that an edge listed both ways counts once. `scale` is
    its square root, and `share` is each edge's part in it.
    """

    def __init__(self, sources: Tensor, targets: Tensor, weights: Tensor, nodes: int, ranks: Tensor | None) -> None:
        self.ends, self.of_edge = _LINKS(sources, targets, nodes)
        self.elimination = Elimination(self.ends, nodes, ranks)
        totals = add_rows(weights.new_zeros(self.ends.shape[1]), self.of_edge, weights.abs())
        divisor = totals.masked_fill(totals == 0, 1)  # whose root has a gradient
        self.scale, self.share = totals * (2 * divisor).rsqrt(), weights.abs() / take_rows(divisor, self.of_edge)


def _links(sources: Tensor, targets: Tensor, nodes: int) -> tuple[Tensor, Tensor]:
    ends, of_edge = kernels.links(sources, targets, nodes)
    return ends.to(sources.device, non_blocking=True), of_edge.to(sources.device, non_blocking=True)


def _fake_links(sources: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    count = torch.library.get_ctx().new_dynamic_size()
    return sources.new_empty(2, count, dtype=torch.long), sources.new_empty(sources.shape, dtype=torch.long)


_LINKS = Operator("links", _links, fake=_fake_links, vmap=one_by_one)
