"""tanh(3 Σᵢ Qᵢⱼ), which stands in for the sign of column j of UΣ and never jumps."""

from typing import Any

import torch
from torch import Tensor

from nonlinlab.linalg import rules
from nonlinlab.linalg.dispatch import Operator
from nonlinlab.linalg.indexing import take_rows
from nonlinlab.linalg.segments import Segments, graph_sum, segments_of
from nonlinlab.linalg.tiles import Tiles
from nonlinlab.linalg.vmap_rules import as_more_graphs


def smooth_signs(m: Tensor, y: Tensor, segments: Segments, damping: float) -> Tensor:
    """A factor for each entry of y, which is UΣ of m."""
    sums = _COLUMN_SUMS(segments.ptr, segments.equal_sizes, m, y.detach(), damping)[0]
    return take_rows(torch.tanh(3 * sums).to(y.dtype), segments.index)


def _forward(ptr: Tensor, equal_sizes: bool, m: Tensor, y: Tensor, damping: float) -> tuple[Tensor, Tensor]:
    """s = Qᵀ1, from Q = MᵀY / λ; and λ."""
    segments = segments_of(m, ptr, equal_sizes)
    where, wide_y = (segments.index, segments.num_graphs), y.double()
    values = graph_sum(wide_y.square(), *where)
    sums = graph_sum(wide_y * m.double().sum(1, keepdim=True), *where) / torch.where(values > 0, values, 1.0)
    return sums, values


def _fake_forward(ptr: Tensor, equal_sizes: bool, m: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    sums = m.new_empty(ptr.shape[0] - 1, m.shape[1], dtype=torch.float64)
    return sums, torch.empty_like(sums)


def _backward(
    ptr: Tensor, equal_sizes: bool, m: Tensor, y: Tensor, sums: Tensor, values: Tensor, grad: Tensor, damping: float
) -> Tensor:
    """M̄ = Y (K Qᵀ + (s̄/λ) nᵀ), where Kᵢⱼ = (s̄ⱼsᵢ − s̄ᵢsⱼ) / (λⱼ − λᵢ), and n = 1 − Qs lies in M's null space.

    That differentiates Q itself. Going through Y gives terms of size σ₁/σⱼ, which cancel only where no gap is damped.
    """
    tiles = Tiles(segments_of(m, ptr, equal_sizes))
    tiled_y = tiles.pack(y.double())
    largest = torch.where(values[:, :1] > 0, values[:, :1], 1.0)[..., None]
    values, sums, grad = values[..., None], sums[..., None], grad[..., None]
    inverse = torch.where(values > 0, 1 / values, 0.0)
    qt = tiles.total(tiled_y.mT @ tiles.pack(m.double())) * inverse
    gaps = rules.damped_inverse_gap(values.mT / largest, values / largest, damping) / largest
    turn = (sums * grad.mT - grad * sums.mT) * gaps
    factor = turn @ qt + grad * inverse * (1 - sums.mT @ qt)
    return tiles.unpack(tiled_y @ tiles.spread(factor)).to(m.dtype)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ptr, ctx.equal_sizes, m, y, ctx.damping = inputs
    ctx.save_for_backward(ptr, m, y, *output)


def _gradient(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    ptr, *saved = ctx.saved_tensors
    return None, None, _BACKWARD(ptr, ctx.equal_sizes, *saved, grad, ctx.damping), None, None


_COLUMN_SUMS = Operator(
    "column_sums", _forward, fake=_fake_forward, vmap=as_more_graphs, save=_save, gradient=_gradient
)
_BACKWARD = Operator(
    "column_sums_backward", _backward, fake=lambda ptr, _, m, *rest: m.new_empty(m.shape), vmap=as_more_graphs
)
