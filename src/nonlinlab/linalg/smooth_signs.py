"""tanh(3 Σᵢ Qᵢⱼ), which stands in for the sign of column j of UΣ and never jumps."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from nonlinlab.linalg import rules
from nonlinlab.linalg.portable import Tiles
from nonlinlab.linalg.segments import Segments, graph_sum


def smooth_signs(m: Tensor, y: Tensor, segments: Segments, damping: float) -> Tensor:
    """A factor for each entry of y, which is UΣ of m."""
    sums = _ColumnSums.apply(m, y.detach(), segments, damping)
    return torch.tanh(3 * sums).to(y.dtype).index_select(0, segments.index)


class _ColumnSums(torch.autograd.Function):
    """s = Qᵀ1, from Q = MᵀY / λ.

    Differentiating that formula through Y gives terms of size σ₁/σⱼ, which cancel only where no gap is damped. So Q
    is differentiated itself: M̄ = Y (K Qᵀ + (s̄/λ) nᵀ), where Kᵢⱼ = (s̄ⱼsᵢ − s̄ᵢsⱼ) / (λⱼ − λᵢ), and n = 1 − Qs is the
    part of 1 in M's null space.
    """

    @staticmethod
    def forward(ctx: Any, m: Tensor, y: Tensor, segments: Segments, damping: float) -> Tensor:
        where, wide_y = (segments.index, segments.num_graphs), y.double()
        values = graph_sum(wide_y.square(), *where)
        sums = graph_sum(wide_y * m.double().sum(1, keepdim=True), *where) / torch.where(values > 0, values, 1.0)
        ctx.save_for_backward(m, y, values, sums)
        ctx.segments, ctx.damping = segments, damping
        return sums

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        m, y, values, sums = ctx.saved_tensors
        tiles = Tiles(ctx.segments)
        tiled_y = tiles.pack(y.double())
        largest = torch.where(values[:, :1] > 0, values[:, :1], 1.0)[..., None]
        values, sums, grad = values[..., None], sums[..., None], grad[..., None]
        inverse = torch.where(values > 0, 1 / values, 0.0)
        qt = tiles.total(tiled_y.mT @ tiles.pack(m.double())) * inverse
        gaps = rules.damped_inverse_gap(values.mT / largest, values / largest, ctx.damping) / largest
        turn = (sums * grad.mT - grad * sums.mT) * gaps
        factor = turn @ qt + grad * inverse * (1 - sums.mT @ qt)
        return tiles.unpack(tiled_y @ tiles.spread(factor)).to(m.dtype), None, None, None
