"""UΣ and its gradient on the CPU.

A graph of N nodes has at most N singular values, so its k-th eigenvalue and right singular vector are kept in
the row of its k-th node.
"""

import math

import numpy as np
import torch
from torch import Tensor

from nonlinlab.linalg import rules
from nonlinlab.linalg.cpu import eigen
from nonlinlab.linalg.cpu.compilation import array, helper, kernel
from nonlinlab.linalg.cpu.dense import CHUNK, clear, gram, multiply, read, scratch, write
from nonlinlab.linalg.cpu.simd import LANES, load, peek, store
from nonlinlab.linalg.cpu.threads import run, share, thread_count
from nonlinlab.linalg.segments import Segments


def diagonalize(x: Tensor, segments: Segments) -> tuple[Tensor, ...]:
    """UΣ, then what the gradient needs: the right singular vectors, scaled eigenvalues and scales."""
    y, rows = x.new_empty(x.shape), array(x)
    factors = np.zeros(rows.shape, rows.dtype), np.zeros(len(rows)), np.zeros(segments.num_graphs)
    choices = rules.tie_break_weights(x.shape[1]), rules.RANK_TOLERANCE[x.element_size()]
    run(_forward, _threads(x, segments), array(segments.ptr), rows, array(y), *factors, *choices)
    return y, *map(torch.from_numpy, factors)


def empty_factors(x: Tensor, segments: Segments) -> tuple[Tensor, ...]:
    sizes = x.shape[0], segments.num_graphs
    return x.new_empty(x.shape), *(x.new_empty(size, dtype=torch.float64) for size in sizes)


def diagonalize_backward(grad: Tensor, segments: Segments, damping: float, *saved: Tensor) -> Tensor:
    out = grad.new_empty(grad.shape)
    arrays = map(array, (segments.ptr, grad, *saved, out))
    run(_backward, _threads(grad, segments), *arrays, damping)
    return out


def _threads(x: Tensor, segments: Segments) -> int:
    return thread_count(x.numel() * (x.shape[1] + 32)) if segments.num_graphs > 1 else 1


@kernel
def _forward(
    worker: int,
    workers: int,
    ptr: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    basis: np.ndarray,
    values: np.ndarray,
    scales: np.ndarray,
    weights: np.ndarray,
    tolerance: float,
) -> None:
    width = x.shape[1]
    m, spare, square, vectors, q = scratch(5, max(CHUNK, width), width)
    work = scratch(1, eigen.WORK_ROWS, width)[0]
    ranking = np.empty(width, np.intp)
    for g in range(*share(ptr, width, worker, workers)):
        start, nodes = ptr[g], ptr[g + 1] - ptr[g]
        scale = scales[g] = _scale(x, start, nodes)
        if nodes == 0 or math.isnan(scale):
            for i in range(start, start + nodes):
                for j in range(width):
                    y[i, j] = np.nan
            continue
        order = min(nodes, width)
        gram(square, x, start, nodes, 1.0 / scale, m, spare)
        eigen.solve(square, order, vectors, work, ranking)

        # `square` takes the kept eigenvectors, in order, as columns.
        clear(square, order, width)
        rank = 0
        for k in ranking[:order]:
            value = work[eigen.VALUES, k]
            if value <= tolerance**2 * work[eigen.VALUES, ranking[0]]:
                break
            values[start + rank] = value
            factor = 1.0 / math.sqrt(value) if nodes < width else 1.0
            for i in range(order):
                square[np.uintp(i), np.uintp(rank)] = peek(vectors, k, i) * factor
            rank += 1
        right = square
        if nodes < width:  # those were left singular vectors, and Q = Mᵀ U Σ⁻¹
            clear(q, width, width)
            multiply(q, m, square, width, nodes, rank, True, False)
            right = q

        clear(work, 1, width)
        clear(spare, min(nodes, CHUNK), width)
        for row in range(0, nodes, CHUNK):
            rows = min(CHUNK, nodes - row)
            if nodes > CHUNK:
                read(m, x, start + row, rows, width, 1.0 / scale)
            if nodes < width:  # M Q would lose the orthogonality of the smallest columns
                for i in range(rows):
                    for k in range(rank):
                        spare[np.uintp(i), np.uintp(k)] = peek(square, row + i, k) * values[np.uintp(start + k)]
            else:
                multiply(spare, m, right, rows, width, rank, False, False)
            _add_third_moments(work, spare, rows, rank)
            write(y, start + row, spare, rows, width, scale)
        _choose_signs(y, basis, values, start, nodes, rank, right, work, weights)


@helper
def _scale(x: np.ndarray, start: int, nodes: int) -> float:
    """A power of two near the largest entry, or NaN if an entry is not finite."""
    largest, poison = 0.0, 0.0
    for i in range(start, start + nodes):
        size = 0.0
        for j in range(x.shape[1]):
            size += abs(peek(x, i, j))
        largest, poison = max(largest, size), poison + 0.0 * size
    return math.ldexp(0.5, max(math.frexp(largest / x.shape[1])[1], -1000)) + poison


@helper
def _add_third_moments(moments: np.ndarray, y: np.ndarray, rows: int, columns: int) -> None:
    for j in range(0, columns, LANES):
        lanes = load(moments, 0, j)
        for i in range(rows):
            entry = load(y, i, j)
            lanes = lanes + entry * entry * entry
        store(moments, 0, j, lanes)


@helper
def _choose_signs(
    y: np.ndarray,
    basis: np.ndarray,
    values: np.ndarray,
    start: int,
    nodes: int,
    rank: int,
    right: np.ndarray,
    moments: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Orient the columns of y, and store the right singular vectors to match."""
    width = y.shape[1]
    signs = moments  # each moment gives way to its sign
    for k in range(rank):
        tie_break = 0.0
        for j in range(width):
            tie_break += weights[np.uintp(j)] * peek(right, j, k)
        sign = signs[0, k] = math.copysign(1.0, rules.sign_score(moments[0, k], values[start + k], tie_break))
        for j in range(width):
            basis[np.uintp(start + k), np.uintp(j)] = sign * peek(right, j, k)
    whole = rank & -LANES
    for i in range(start, start + nodes):
        for k in range(0, whole, LANES):
            store(y, i, k, load(y, i, k) * load(signs, 0, k))
        for k in range(whole, rank):
            y[i, k] *= signs[0, k]


@kernel
def _backward(
    worker: int,
    workers: int,
    ptr: np.ndarray,
    grad: np.ndarray,
    y: np.ndarray,
    basis: np.ndarray,
    values: np.ndarray,
    scales: np.ndarray,
    out: np.ndarray,
    damping: float,
) -> None:
    width = y.shape[1]
    ys, grads, overlap, rotation, q = scratch(5, max(CHUNK, width), width)
    for g in range(*share(ptr, width, worker, workers)):
        start, nodes = ptr[g], ptr[g + 1] - ptr[g]
        rank = 0
        while rank < min(nodes, width) and values[start + rank] > 0.0:
            rank += 1
        for row in range(0, nodes, CHUNK):
            rows = min(CHUNK, nodes - row)
            read(ys, y, start + row, rows, rank, 1.0 / scales[g])
            read(grads, grad, start + row, rows, rank, 1.0)
            multiply(overlap, ys, grads, rank, rows, rank, True, row > 0)

        clear(rotation, rank, rank)
        spectrum = values[start : start + rank]
        for i in range(rank):
            for j in range(i + 1):
                weight = rules.damped_inverse_gap(spectrum[np.uintp(j)], spectrum[np.uintp(i)], damping)
                turn = (peek(overlap, i, j) - peek(overlap, j, i)) * weight
                rotation[np.uintp(i), np.uintp(j)] = rotation[np.uintp(j), np.uintp(i)] = turn

        read(q, basis, start, rank, width, 1.0)
        for row in range(0, nodes, CHUNK):
            rows = min(CHUNK, nodes - row)
            if nodes > CHUNK:
                read(ys, y, start + row, rows, rank, 1.0 / scales[g])
                read(grads, grad, start + row, rows, rank, 1.0)
            multiply(grads, ys, rotation, rows, rank, rank, False, True)
            multiply(overlap, grads, q, rows, rank, width, False, False)
            write(out, start + row, overlap, rows, width, 1.0 + 0.0 * scales[g])  # a NaN scale marks a NaN graph
