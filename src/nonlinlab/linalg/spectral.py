"""U f(Σ) Qᵀ for each graph of a batch."""

from typing import Any

import torch
from torch import Tensor

from nonlinlab.linalg.dispatch import BACKENDS, Operator, choose_backend
from nonlinlab.linalg.segments import Membership, Segments, per_graph, segments_of
from nonlinlab.linalg.vmap_rules import as_more_graphs


def spectral_map(
    x: Tensor,
    batch: Membership = None,
    *,
    shift: float | Tensor = 1.0,
    gain: float | Tensor = 1.0,
    slope: float | Tensor | None = None,
) -> Tensor:
    """U f(Σ) Qᵀ of each graph's matrix M = UΣQᵀ of N rows, with f(σ) = slope·σ + gain·σ / (σ²/N + shift).

    It is computed as slope·M + gain·M (MᵀM/N + shift·I)⁻¹. No singular vector is formed, so there is no sign to
    choose, and the gradient is exact at repeated singular values. Sums of such maps give other rational f.

    Args:
        x: [..., nodes, H], or [nodes, H] with `batch`. If it is complex, each transpose above is the conjugate one.
        batch: each node's graph.
        shift: a positive scalar; f peaks where σ²/N equals it. Like `gain` and `slope`, it may be learned.
    """
    if not isinstance(shift, Tensor):
        if not shift > 0:
            raise ValueError(f"shift must be positive, not {shift}")
        shift = torch.full((), shift, dtype=torch.float64, device=x.device)

    resolvent = _resolvent_of_parts if x.is_complex() else _resolvent

    def apply(m: Tensor, segments: Segments) -> Tensor:
        y = gain * resolvent(m, segments, shift)
        return y if slope is None else y + slope * m

    if x.is_complex():
        return torch.complex(*per_graph(apply, torch.cat([x.real, x.imag], -1), batch).chunk(2, -1))
    return per_graph(apply, x, batch)


def _resolvent_of_parts(parts: Tensor, segments: Segments, shift: Tensor) -> Tensor:
    """Of A + iB, given as [A, B]. It acts as the real matrix [[A, B], [−B, A]], which has twice the rows."""
    a, b = parts.chunk(2, 1)
    real = torch.cat([parts, -b, a], 1).view(-1, parts.shape[1])
    doubled = Segments(2 * segments.ptr, len(real), check=False, equal_sizes=segments.equal_sizes)
    return _resolvent(real, doubled, shift / 2)[::2] / 2


def _resolvent(m: Tensor, segments: Segments, shift: Tensor) -> Tensor:
    """M (MᵀM/N + shift·I)⁻¹ for each graph."""
    backend = choose_backend(m, segments)
    return _RESOLVENT(segments.ptr, segments.equal_sizes, m, shift.reshape(()) if shift.ndim else shift, backend)[0]


def _forward(ptr: Tensor, equal_sizes: bool, x: Tensor, shift: Tensor, backend: str) -> tuple[Tensor, Tensor]:
    return BACKENDS[backend].resolvent(x, segments_of(x, ptr, equal_sizes), shift)


def _fake_forward(ptr: Tensor, equal_sizes: bool, x: Tensor, shift: Tensor, backend: str) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape), BACKENDS[backend].empty_inverses(x, segments_of(x, ptr, equal_sizes))


def _backward(
    ptr: Tensor, equal_sizes: bool, grad: Tensor, x: Tensor, y: Tensor, inverses: Tensor, backend: str
) -> tuple[Tensor, Tensor]:
    """M̄ = Z − M (P + Pᵀ)/N, and tr P for each graph, where R is the inverse, Z = Ȳ R and P = YᵀZ."""
    return BACKENDS[backend].resolvent_backward(grad, segments_of(grad, ptr, equal_sizes), x, y, inverses)


def _fake_backward(ptr: Tensor, equal_sizes: bool, grad: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    return grad.new_empty(grad.shape), grad.new_empty(ptr.shape[0] - 1, dtype=torch.float64)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ptr, ctx.equal_sizes, x, _, ctx.backend = inputs
    ctx.save_for_backward(ptr, x, *output)


def _gradient(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    ptr, *saved = ctx.saved_tensors
    by_x, traces = _BACKWARD(ptr, ctx.equal_sizes, grad, *saved, ctx.backend)
    return None, None, by_x, -traces.sum(), None


_RESOLVENT = Operator("resolvent", _forward, fake=_fake_forward, vmap=as_more_graphs, save=_save, gradient=_gradient)
_BACKWARD = Operator("resolvent_backward", _backward, fake=_fake_backward, vmap=as_more_graphs)
