"""UΣ and its gradient in one launch each. A block of threads takes a graph, and keeps its Gram matrix in registers.

The Gram matrix is LLᵀ, by Cholesky's method with pivoting. Jacobi's rotations then make L's columns orthogonal, which
leaves QΣ (Veselić and Hari's method). All arithmetic is in float64.
"""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from nonlinlab.linalg import rules

_ROWS = tl.constexpr(32)  # of a graph, that are read at a time
_MOST_SWEEPS = tl.constexpr(30)  # about seven are needed
_WARPS = {16: 1, 32: 4, 64: 8}  # by the padded width


def diagonalize(x: Tensor, ptr: Tensor, weights: Tensor, *factors: Tensor) -> Tensor:
    """It fills `factors`, which are those of the torch backend."""
    y, tolerance = x.new_empty(x.shape), rules.RANK_TOLERANCE[x.element_size()]
    _launch(_forward, x, ptr, factors, y, weights, tolerance**2, triton.next_power_of_2(x.shape[1]))
    return y


def diagonalize_backward(grad: Tensor, ptr: Tensor, damping: float, y: Tensor, *factors: Tensor) -> Tensor:
    of_x = grad.new_empty(grad.shape)
    _launch(_backward, grad, ptr, factors, of_x, y.contiguous(), damping)
    return of_x


def _launch(kernel: Any, x: Tensor, ptr: Tensor, factors: tuple[Tensor, ...], *own: Any) -> None:
    graphs, width, order = factors[0].shape
    side = max(16, triton.next_power_of_2(width))
    tensors = (part.contiguous() for part in (x, ptr, *factors))
    with torch.cuda.device_of(x):
        kernel[(graphs,)](*tensors, *own, order, width, side, num_warps=_WARPS[side], num_stages=1)


def _compiled(rule: Callable[..., Any]) -> Any:
    """Triton wants its language among a function's globals, and reads the annotations."""
    return triton.jit(FunctionType(rule.__code__, {"__name__": __name__, "tl": tl, "Any": tl.tensor}))


_sign_score, _damped_inverse_gap = _compiled(rules.sign_score), _compiled(rules.damped_inverse_gap)


@triton.jit
def _tile(top: tl.tensor, end: tl.tensor, width: tl.constexpr, side: tl.constexpr) -> tuple:
    """The places of some rows, and which of them are the graph's."""
    row, column = top + tl.arange(0, _ROWS)[:, None], tl.arange(0, side)[None, :]
    return row * width + column, (row < end) & (column < width)


@triton.jit
def _read(x: tl.tensor, top: tl.tensor, end: tl.tensor, width: tl.constexpr, side: tl.constexpr) -> tl.tensor:
    places, inside = _tile(top, end, width, side)
    return tl.load(x + places, inside, 0.0).to(tl.float64)


@triton.jit
def _cholesky(gram: tl.tensor, width: tl.constexpr, side: tl.constexpr) -> tl.tensor:
    """Columns past the rank are zero."""
    index = tl.arange(0, side)
    left = tl.sum(tl.where(index[:, None] == index[None, :], gram, 0.0), 1)
    factor, noise = tl.zeros_like(gram), 1e-16 * tl.max(left)
    for step in range(width):
        pivot, chosen = tl.max(left, 0, return_indices=True)
        column = tl.sum(tl.where(index[None, :] == chosen, gram, 0.0), 1)
        column = tl.where(pivot > noise, column / tl.sqrt(tl.maximum(pivot, noise + 1e-300)), 0.0)
        gram -= column[:, None] * column[None, :]
        left = tl.where(index == chosen, 0.0, left - column * column)
        factor = tl.where(index[None, :] == step, column[:, None], factor)
    return factor


@triton.jit
def _orthogonalise(columns: tl.tensor, rounds: tl.constexpr, side: tl.constexpr) -> tl.tensor:
    """In round r, column i is turned against column i ^ r. A sweep of small angles leaves only their squares."""
    index, sweeps = tl.arange(0, side), 0
    while sweeps < _MOST_SWEEPS:
        is_turned = tl.zeros([side], tl.int32)
        for r in range(1, rounds):
            others = tl.gather(columns, tl.broadcast_to((index ^ r)[None, :], side, side), 1)
            own, other, shared = tl.sum(columns * columns, 0), tl.sum(others * others, 0), tl.sum(columns * others, 0)
            gap = other - own
            is_lower = (gap > 0) | ((gap == 0) & (index < (index ^ r)))
            tangent = 2.0 * shared / (tl.abs(gap) + tl.sqrt(gap * gap + 4.0 * shared * shared) + 1e-300)
            tangent = tl.where(shared * shared > 1e-30 * own * other, tl.where(is_lower, tangent, -tangent), 0.0)
            columns = (columns - tangent[None, :] * others) * (1.0 / tl.sqrt(1.0 + tangent * tangent))[None, :]
            is_turned |= (tl.abs(tangent) > 1e-8).to(tl.int32)
        sweeps = tl.where(tl.max(is_turned) > 0, sweeps + 1, _MOST_SWEEPS)
    return columns


@triton.jit(do_not_specialize=["order"])
def _forward(
    x: tl.tensor,
    ptr: tl.tensor,
    bases: tl.tensor,
    eigenvalues: tl.tensor,
    scales: tl.tensor,
    y: tl.tensor,
    weights: tl.tensor,
    least_share: tl.constexpr,
    rounds: tl.constexpr,
    order: int,
    width: tl.constexpr,
    side: tl.constexpr,
) -> None:
    graph, index = tl.program_id(0).to(tl.int64), tl.arange(0, side)
    begin, end = tl.load(ptr + graph), tl.load(ptr + graph + 1)
    largest = tl.zeros([_ROWS, side], tl.float64)
    for top in range(begin, end, _ROWS):
        sizes = tl.abs(_read(x, top, end, width, side))
        largest = tl.maximum(largest, tl.where(sizes == sizes, sizes, float("inf")))
    scale = tl.max(largest)
    scale = tl.where(scale > 1e-300, scale, 1.0)

    gram = tl.zeros([side, side], tl.float64)
    for top in range(begin, end, _ROWS):
        unit = _read(x, top, end, width, side) / scale
        gram += tl.dot(tl.trans(unit), unit)
    is_finite = scale < float("inf")
    columns = _orthogonalise(_cholesky(tl.where(is_finite, gram, 0.0), width, side), rounds, side)
    values = tl.sum(columns * columns, 0)
    values = tl.where(values > least_share * tl.max(values), values, 0.0)
    basis = tl.where(values > 0, 1.0 / tl.sqrt(values + 1e-300), 0.0)[None, :] * columns
    is_ahead = (values[:, None] > values[None, :]) | ((values[:, None] == values[None, :]) & (index[:, None] < index))
    source = tl.sum(tl.where(tl.sum(is_ahead.to(tl.int32), 0)[:, None] == index, index[:, None], 0), 0)
    basis, values = tl.gather(basis, tl.broadcast_to(source[None, :], side, side), 1), tl.gather(values, source, 0)

    moments = tl.zeros([side], tl.float64)
    for top in range(begin, end, _ROWS):
        turned = tl.dot(_read(x, top, end, width, side) / scale, basis)
        moments += tl.sum(turned * turned * turned, 0)
    tie_break = tl.sum(tl.load(weights + index, index < width, 0.0)[:, None] * basis, 0)
    is_negative = _sign_score(moments, tl.sqrt(values), tie_break) < 0
    basis = tl.where(is_finite, tl.where(is_negative[None, :], -basis, basis), float("nan"))
    for top in range(begin, end, _ROWS):
        places, inside = _tile(top, end, width, side)
        tl.store(y + places, tl.dot(_read(x, top, end, width, side), basis), inside)

    places = (graph * width + index[:, None]) * order + index[None, :]
    tl.store(bases + places, basis, (index[:, None] < width) & (index[None, :] < order))
    tl.store(eigenvalues + graph * order + index, values, index < order)
    tl.store(scales + graph, scale)


@triton.jit(do_not_specialize=["order"])
def _backward(
    grad: tl.tensor,
    ptr: tl.tensor,
    bases: tl.tensor,
    eigenvalues: tl.tensor,
    scales: tl.tensor,
    of_x: tl.tensor,
    y: tl.tensor,
    damping: tl.float64,
    order: int,
    width: tl.constexpr,
    side: tl.constexpr,
) -> None:
    graph, index = tl.program_id(0).to(tl.int64), tl.arange(0, side)
    begin, end, scale = tl.load(ptr + graph), tl.load(ptr + graph + 1), tl.load(scales + graph)
    overlap = tl.zeros([side, side], tl.float64)
    for top in range(begin, end, _ROWS):
        overlap += tl.dot(tl.trans(_read(y, top, end, width, side) / scale), _read(grad, top, end, width, side))
    values = tl.load(eigenvalues + graph * order + index, index < order, 0.0)
    rotation = (overlap - tl.trans(overlap)) * _damped_inverse_gap(values[None, :], values[:, None], damping)
    places = (graph * width + index[None, :]) * order + index[:, None]
    back = tl.load(bases + places, (index[None, :] < width) & (index[:, None] < order), 0.0)
    for top in range(begin, end, _ROWS):
        turned = _read(grad, top, end, width, side) + tl.dot(_read(y, top, end, width, side) / scale, rotation)
        rows, inside = _tile(top, end, width, side)
        tl.store(of_x + rows, tl.dot(turned, back), inside)
