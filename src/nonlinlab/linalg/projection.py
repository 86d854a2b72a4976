"""Entries of UUᵀ, for matrices M = UΣQᵀ that have a row for each edge and each node of a graph."""

from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor

from nonlinlab.linalg import levels
from nonlinlab.linalg.cpu import projection as kernels
from nonlinlab.linalg.cpu.lanes import WIDTH
from nonlinlab.linalg.cpu.pattern import Pattern
from nonlinlab.linalg.dispatch import Operator
from nonlinlab.linalg.elimination import Elimination
from nonlinlab.linalg.indexing import add_rows, take_rows
from nonlinlab.linalg.rules import LEAST_MASS
from nonlinlab.linalg.vmap_rules import one_by_one


def projector(
    alpha: Tensor, beta: Tensor, mu: Tensor, values: Tensor, edge_index: Tensor | Elimination, *, ridge: float = 1e-3
) -> tuple[Tensor, Tensor]:
    """Leverages, correlations and a least-squares diffusion, for each of K channels.

    A channel's M has a column for each node. An edge's row has α at its source and β at its target, and a node's row
    has √m at that node, with m = μ² + ridge. G is (MᵀM)⁻¹, and a row's leverage is its entry on the diagonal of UUᵀ.

    Args:
        alpha, beta: [edges, K].
        mu, values: [nodes, K].
        edge_index: [2, edges], or an `Elimination` of it, which several calls can share.

    Returns:
        [edges, 2K]: the leverages, then Gᵢⱼ/√(GᵢᵢGⱼⱼ). And [nodes, 2K]: the leverages, then G(m ⊙ values).
    """
    plan = edge_index if isinstance(edge_index, Elimination) else Elimination(edge_index, mu.shape[0])
    inputs, channels = (alpha, beta, mu, values), mu.shape[-1]
    _require_fit(inputs, plan, ridge)
    if plan.backend == "torch":
        of_edges, of_nodes = _in_torch(plan, ridge, *(part.double() for part in inputs))
    elif channels % WIDTH == 0 and mu.element_size() >= 4:
        return _FUSED(plan.joined, plan.sizes, ridge, *inputs)
    else:
        wide = torch.promote_types(mu.dtype, torch.float32)
        padded = (torch.nn.functional.pad(part.to(wide), (0, -channels % WIDTH)) for part in inputs)
        results = _FUSED(plan.joined, plan.sizes, ridge, *padded)
        of_edges, of_nodes = (part.unflatten(1, (2, -1))[..., :channels].flatten(1) for part in results)
    return of_edges.to(mu.dtype), of_nodes.to(mu.dtype)


def _require_fit(inputs: tuple[Tensor, ...], plan: Elimination, ridge: float) -> None:
    mu, edges = inputs[2], plan.edge_index.shape[1]
    if not ridge > 0:
        raise ValueError(f"ridge must be positive, not {ridge}")
    rows = edges, edges, plan.num_nodes, plan.num_nodes
    for name, part, count in zip(("alpha", "beta", "mu", "values"), inputs, rows, strict=True):
        if part.shape != (count, mu.shape[-1]):
            raise ValueError(f"{name} must be [{count}, {mu.shape[-1]}], not {list(part.shape)}")
        if part.dtype != mu.dtype or not part.is_floating_point():
            raise TypeError(f"the inputs must share a real floating-point type, but {name} is {part.dtype}")


def _pattern(joined: Tensor, sizes: Tensor) -> Pattern:
    whole = joined.numpy()
    return Pattern(*(whole[begin:end] for begin, end in pairwise(accumulate(sizes.tolist(), initial=0))))


def _fused(
    joined: Tensor, sizes: Tensor, ridge: float, alpha: Tensor, beta: Tensor, mu: Tensor, values: Tensor
) -> tuple[Tensor, Tensor]:
    return kernels.project(_pattern(joined, sizes), (alpha, beta, mu, values), ridge)  # type: ignore[return-value]


def _fused_backward(
    joined: Tensor,
    sizes: Tensor,
    ridge: float,
    alpha: Tensor,
    beta: Tensor,
    mu: Tensor,
    values: Tensor,
    of_edges: Tensor,
    of_nodes: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    return kernels.project_backward(_pattern(joined, sizes), (alpha, beta, mu, values), ridge, of_edges, of_nodes)  # type: ignore[return-value]


def _save_fused(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    joined, sizes, ctx.ridge, *entries = inputs
    ctx.save_for_backward(joined, sizes, *entries)


def _fused_gradient(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
    joined, sizes, *entries = ctx.saved_tensors
    return None, None, None, *_FUSED_BACKWARD(joined, sizes, ctx.ridge, *entries, *grads)


def _in_torch(
    plan: Elimination, ridge: float, alpha: Tensor, beta: Tensor, mu: Tensor, values: Tensor
) -> tuple[Tensor, Tensor]:
    sources, targets = plan.edge_index
    squares = add_rows(add_rows(torch.zeros_like(mu), sources, alpha.square()), targets, beta.square())
    mass = torch.maximum(mu.square() + ridge, LEAST_MASS * squares)
    inputs = plan.joined, plan.sizes, plan.edge_index, squares + mass, alpha * beta, mass * values
    diagonal, across, smoothed = _INVERSE(*inputs)
    at_source, at_target = take_rows(diagonal, sources), take_rows(diagonal, targets)
    leverage = alpha * (alpha * at_source + beta * across) + beta * (beta * at_target + alpha * across)
    correlation = across * at_source.rsqrt() * at_target.rsqrt()
    return torch.cat([leverage, correlation], 1), torch.cat([mass * diagonal, smoothed], 1)


def _inverse(
    joined: Tensor, sizes: Tensor, edge_index: Tensor, diagonal: Tensor, across: Tensor, y: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    return levels.selected_inverse(joined.long().split(sizes.tolist()), diagonal, across, y)  # type: ignore[return-value]


def _inverse_backward(
    joined: Tensor,
    sizes: Tensor,
    diagonal: Tensor,
    across: Tensor,
    of_diagonal: Tensor,
    of_across: Tensor,
    of_y: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    parts = joined.long().split(sizes.tolist())
    return levels.selected_inverse_backward(parts, diagonal, across, of_diagonal, of_across, of_y)  # type: ignore[return-value]


def _inverse_gradient(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
    joined, sizes, (sources, targets), diagonal, across, y = ctx.saved_tensors
    of_diagonal, of_across, u = _INVERSE_BACKWARD(joined, sizes, diagonal, across, *grads)
    crossed = take_rows(u, sources) * take_rows(y, targets) + take_rows(u, targets) * take_rows(y, sources)
    return None, None, None, of_diagonal - u * y, of_across - crossed, u


def _alike(*parts: Tensor) -> tuple[Tensor, ...]:
    return tuple(part.new_empty(part.shape) for part in parts)


_FUSED = Operator(
    "projector",
    _fused,
    fake=lambda *inputs: tuple(part.new_empty(part.shape[0], 2 * part.shape[1]) for part in inputs[4:6]),
    vmap=one_by_one,
    save=_save_fused,
    gradient=_fused_gradient,
    all_differentiable=True,
)
_FUSED_BACKWARD = Operator(
    "projector_backward", _fused_backward, fake=lambda *inputs: _alike(*inputs[3:7]), vmap=one_by_one
)
_INVERSE = Operator(
    "selected_inverse",
    _inverse,
    fake=lambda *inputs: _alike(*inputs[3:]),
    vmap=one_by_one,
    save=lambda ctx, inputs, output: ctx.save_for_backward(*inputs[:5], output[2]),
    gradient=_inverse_gradient,
    all_differentiable=True,
)
_INVERSE_BACKWARD = Operator(
    "selected_inverse_backward", _inverse_backward, fake=lambda *inputs: _alike(*inputs[4:]), vmap=one_by_one
)
