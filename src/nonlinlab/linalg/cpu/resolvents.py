"""M (MᵀM/N + cI)⁻¹ and its gradient on the CPU.

It equals (MMᵀ/N + cI)⁻¹ M, so each graph inverts the smaller matrix, R, and keeps it in its first rows.
"""

import numpy as np
import torch
from torch import Tensor

from nonlinlab.linalg import rules
from nonlinlab.linalg.cpu.compilation import array, helper, kernel
from nonlinlab.linalg.cpu.dense import CHUNK, gram, multiply, read, scratch, transpose, write
from nonlinlab.linalg.cpu.simd import LANES, load, peek, splat, store
from nonlinlab.linalg.cpu.threads import run, share, thread_count
from nonlinlab.linalg.segments import Segments


def resolvent(x: Tensor, segments: Segments, shift: Tensor) -> tuple[Tensor, Tensor]:
    """The product, and the inverses that the gradient needs."""
    y, inverses = x.new_empty(x.shape), np.zeros(x.shape)
    run(_forward, _threads(x, segments), *map(array, (segments.ptr, x, y)), inverses, shift.item())
    return y, torch.from_numpy(inverses)


def empty_inverses(x: Tensor, segments: Segments) -> Tensor:
    return x.new_empty(x.shape, dtype=torch.float64)


def resolvent_backward(grad: Tensor, segments: Segments, *saved: Tensor) -> tuple[Tensor, Tensor]:
    out, traces = grad.new_empty(grad.shape), torch.zeros(segments.num_graphs, dtype=torch.float64)
    run(_backward, _threads(grad, segments), *map(array, (segments.ptr, grad, *saved, out, traces)))
    return out, traces


def _threads(x: Tensor, segments: Segments) -> int:
    return thread_count(x.numel() * x.shape[1]) if segments.num_graphs > 1 else 1


@kernel
def _forward(
    worker: int,
    workers: int,
    ptr: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    inverses: np.ndarray,
    shift: float,
) -> None:
    width = x.shape[1]
    m, spare, r = scratch(3, max(CHUNK, width), width)
    for g in range(*share(ptr, width, worker, workers)):
        start, nodes = ptr[g], ptr[g + 1] - ptr[g]
        if nodes == 0:
            continue
        order = min(nodes, width)
        gram(r, x, start, nodes, 1.0, m, spare)
        trace = 0.0
        for i in range(order):
            trace += r[i, i]
        for i in range(order):
            r[i, i] += rules.safe_shift(nodes * shift, trace)
        _invert(r, order, spare)
        write(inverses, start, r, order, order, float(nodes))
        step = width if nodes < width else CHUNK
        for row in range(0, nodes, step):
            rows = min(step, nodes - row)
            if nodes > step:
                read(m, x, start + row, rows, width, 1.0)
            _apply(spare, r, m, rows, width, nodes < width, False)
            write(y, start + row, spare, rows, width, float(nodes))


@helper
def _apply(out: np.ndarray, r: np.ndarray, m: np.ndarray, rows: int, width: int, wide: bool, add: bool) -> None:
    """The symmetric r times m, on the side where it fits."""
    multiply(out, r if wide else m, m if wide else r, rows, rows if wide else width, width, False, add)


@helper
def _invert(a: np.ndarray, order: int, spare: np.ndarray) -> None:
    """Gauss-Jordan elimination in place; a positive definite matrix needs no pivoting."""
    for k in range(order):
        inverse = 1.0 / a[k, k]
        for j in range(0, order, LANES):
            store(spare, 0, j, load(a, k, j) * splat(inverse))
        for i in range(order):
            amount = peek(a, i, k)
            for j in range(0, order, LANES):
                store(a, i, j, load(a, i, j) - splat(amount) * load(spare, 0, j))
            a[np.uintp(i), np.uintp(k)] = -amount * inverse
        for j in range(0, order, LANES):
            store(a, k, j, load(spare, 0, j))
        a[k, k] = inverse


@kernel
def _backward(
    worker: int,
    workers: int,
    ptr: np.ndarray,
    grad: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    inverses: np.ndarray,
    out: np.ndarray,
    traces: np.ndarray,
) -> None:
    width = x.shape[1]
    m, z, r, p, spare = scratch(5, max(CHUNK, width), width)
    for g in range(*share(ptr, width, worker, workers)):
        start, nodes = ptr[g], ptr[g + 1] - ptr[g]
        if nodes == 0:
            continue
        wide, order = nodes < width, min(nodes, width)
        step = width if wide else CHUNK
        read(r, inverses, start, order, order, 1.0)
        for row in range(0, nodes, step):
            rows = min(step, nodes - row)
            read(m, grad, start + row, rows, width, 1.0)
            _apply(z, r, m, rows, width, wide, False)
            read(m, y, start + row, rows, width, 1.0)
            if wide:
                transpose(spare, m, rows, width)
            multiply(p, z, spare if wide else m, order, width if wide else rows, order, not wide, row > 0)
        for i in range(order):
            traces[g] += p[i, i]
            for j in range(i + 1):
                both = (peek(p, i, j) + peek(p, j, i)) * (-1.0 / nodes)
                p[np.uintp(i), np.uintp(j)] = p[np.uintp(j), np.uintp(i)] = both
        for row in range(0, nodes, step):
            rows = min(step, nodes - row)
            if nodes > step:
                read(m, grad, start + row, rows, width, 1.0)
                _apply(z, r, m, rows, width, wide, False)
            read(m, x, start + row, rows, width, 1.0)
            _apply(z, p, m, rows, width, wide, True)
            write(out, start + row, z, rows, width, 1.0)
