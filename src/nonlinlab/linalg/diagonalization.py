"""UΣ for each graph of a batch."""

from typing import Any, Literal

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from nonlinlab.linalg import cpu, portable
from nonlinlab.linalg.segments import Membership, Segments, graph_index, graph_sum, per_graph
from nonlinlab.linalg.smooth_signs import smooth_signs

Sign = Literal["hard", "smooth"]


def diagonalize(
    x: Tensor,
    batch: Membership = None,
    *,
    rank: int | None = None,
    sign: Sign = "hard",
    damping: float = 1e-4,
) -> Tensor:
    """UΣ of each graph's matrix M = UΣQᵀ, in the shape of x.

    Columns come in descending order of singular value, and are zero past the numerical rank. Their signs do
    not depend on the order of the nodes.

    Args:
        x: [..., nodes, H], or [nodes, H] with `batch`.
        batch: each node's graph.
        rank: keep the first `rank` columns and zero the rest.
        sign: "hard" gives each column a positive third moment. "smooth" multiplies column j by
            tanh(3 Σᵢ Qᵢⱼ), which never jumps but is no longer UΣ.
        damping: the relative gap between squared singular values under which the gradient is damped.
    """
    if sign not in ("hard", "smooth"):
        raise ValueError(f"sign must be 'hard' or 'smooth', not {sign!r}")
    if rank is not None and rank < 1:
        raise ValueError(f"rank must be at least 1, not {rank}")

    def apply(m: Tensor, segments: Segments) -> Tensor:
        y = _Diagonalize.apply(m, segments, damping)
        if sign == "smooth":
            y = y * smooth_signs(m, y, segments, damping)
        if rank is not None and rank < y.shape[1]:
            y = torch.nn.functional.pad(y[:, :rank], (0, y.shape[1] - rank))
        return y

    return per_graph(apply, x, batch)


def singular_values(x: Tensor, batch: Membership = None) -> Tensor:
    """[graphs, H] in float64, for x of shape [nodes, H]: descending, and zero past the numerical rank."""
    return graph_sum(diagonalize(x, batch).double().square(), *graph_index(x, batch)).sqrt()


def stock_diagonalize(x: Tensor, batch: Membership = None) -> Tensor:
    """UΣ as `torch.linalg.svd` gives it, for comparison: arbitrary signs, and no gradient at ties."""

    def decompose(m: Tensor) -> Tensor:
        if not m.isfinite().all():  # svd raises, and a diverged run must not look like a crash
            return m * torch.nan
        u, s, _ = torch.linalg.svd(m, full_matrices=False)
        return torch.nn.functional.pad(u * s[..., None, :], (0, m.shape[-1] - s.shape[-1]))

    def apply(m: Tensor, segments: Segments) -> Tensor:
        sizes = segments.sizes.tolist()
        if len(set(sizes)) == 1:
            return decompose(m.unflatten(0, (len(sizes), -1))).flatten(0, 1)
        return torch.cat([decompose(graph) for graph in m.split(sizes)])

    return per_graph(apply, x, batch)


class _Diagonalize(torch.autograd.Function):
    """With P = YᵀȲ, the gradient is M̄ = (Ȳ + Y·R) Qᵀ, where Rᵢⱼ = (Pᵢⱼ − Pⱼᵢ) / (λⱼ − λᵢ)."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, segments: Segments, damping: float) -> Tensor:
        ctx.backend = cpu if cpu.is_fastest_for(x, segments) else portable
        ctx.segments, ctx.damping = segments, damping
        y, *factors = ctx.backend.diagonalize_forward(x, segments)
        ctx.save_for_backward(y, *factors)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        with torch.autocast(grad.device.type, enabled=False):
            result = ctx.backend.diagonalize_backward(grad, ctx.segments, ctx.damping, *ctx.saved_tensors)
        return result, None, None
