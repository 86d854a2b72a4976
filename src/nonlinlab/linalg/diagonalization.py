"""UΣ for each graph of a batch."""

from typing import Any, Literal

import torch
from torch import Tensor

from nonlinlab.linalg.dispatch import BACKENDS, Operator, choose_backend
from nonlinlab.linalg.segments import Membership, Segments, graph_index, graph_sum, per_graph, segments_of
from nonlinlab.linalg.smooth_signs import smooth_signs
from nonlinlab.linalg.vmap_rules import as_more_graphs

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
        backend = choose_backend(m, segments, threaded_blas_helps=True)
        y = _DIAGONALIZE(segments.ptr, segments.equal_sizes, m, damping, backend)[0]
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


def _forward(
    ptr: Tensor, equal_sizes: bool, x: Tensor, damping: float, backend: str
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    return BACKENDS[backend].diagonalize(x, segments_of(x, ptr, equal_sizes))


def _fake_forward(ptr: Tensor, equal_sizes: bool, x: Tensor, damping: float, backend: str) -> tuple[Tensor, ...]:
    return x.new_empty(x.shape), *BACKENDS[backend].empty_factors(x, segments_of(x, ptr, equal_sizes))


def _backward(
    ptr: Tensor,
    equal_sizes: bool,
    grad: Tensor,
    y: Tensor,
    basis: Tensor,
    values: Tensor,
    scales: Tensor,
    damping: float,
    backend: str,
) -> Tensor:
    """With P = YᵀȲ, the gradient is M̄ = (Ȳ + Y·R) Qᵀ, where Rᵢⱼ = (Pᵢⱼ − Pⱼᵢ) / (λⱼ − λᵢ)."""
    segments = segments_of(grad, ptr, equal_sizes)
    return BACKENDS[backend].diagonalize_backward(grad, segments, damping, y, basis, values, scales)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ptr, ctx.equal_sizes, _, ctx.damping, ctx.backend = inputs
    ctx.save_for_backward(ptr, *output)


def _gradient(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    ptr, *saved = ctx.saved_tensors
    return None, None, _BACKWARD(ptr, ctx.equal_sizes, grad, *saved, ctx.damping, ctx.backend), None, None


_DIAGONALIZE = Operator(
    "diagonalize", _forward, fake=_fake_forward, vmap=as_more_graphs, save=_save, gradient=_gradient
)
_BACKWARD = Operator(
    "diagonalize_backward", _backward, fake=lambda ptr, _, grad, *rest: grad.new_empty(grad.shape), vmap=as_more_graphs
)
