"""Copies and products of small matrices, held in the top left corner of padded float64 scratch arrays."""

import numpy as np
from numba.extending import register_jitable

from nonlinlab.linalg.cpu.compilation import helper
from nonlinlab.linalg.cpu.simd import LANES, load, peek, splat, store

# A tall matrix passes through scratch this many rows at a time, and so stays in the cache.
CHUNK = 64


@helper
def padded(size: int) -> int:
    return (size + 7) & -8


@register_jitable
def scratch(count: int, rows: int, columns: int) -> np.ndarray:
    # The spare columns keep rows from a power-of-two stride, which would map them to few cache sets.
    return np.empty((count, padded(rows), padded(columns) + LANES))


@helper
def clear(matrix: np.ndarray, rows: int, columns: int) -> None:
    for i in range(padded(rows)):
        for j in range(0, padded(columns), LANES):
            store(matrix, i, j, splat(0.0))


@helper
def read(out: np.ndarray, x: np.ndarray, start: int, rows: int, columns: int, factor: float) -> None:
    """out = factor · x[start : start + rows, :columns], with zeros in the padding."""
    whole = columns & -LANES
    for i in range(padded(rows)):
        for j in range(whole if i < rows else 0, padded(columns), LANES):
            store(out, i, j, splat(0.0))
    for i in range(rows):
        for j in range(0, whole, LANES):
            store(out, i, j, load(x, start + i, j) * splat(factor))
        for j in range(whole, columns):
            out[i, j] = peek(x, start + i, j) * factor


@helper
def write(x: np.ndarray, start: int, source: np.ndarray, rows: int, columns: int, factor: float) -> None:
    """x[start : start + rows, :columns] = factor · source."""
    whole = columns & -LANES
    for i in range(rows):
        for j in range(0, whole, LANES):
            store(x, start + i, j, load(source, i, j) * splat(factor))
        for j in range(whole, columns):
            x[start + i, j] = peek(source, i, j) * factor


@helper
def transpose(out: np.ndarray, source: np.ndarray, rows: int, columns: int) -> None:
    """out = sourceᵀ, for a source of `rows` by `columns`, padding included."""
    for i in range(0, padded(rows), LANES):
        for j in range(padded(columns)):
            for lane in range(LANES):
                out[np.uintp(j), np.uintp(i + lane)] = peek(source, i + lane, j)


@helper
def multiply(
    out: np.ndarray, a: np.ndarray, b: np.ndarray, rows: int, inner: int, columns: int, flip: bool, add: bool
) -> None:
    """out = a b; with `flip`, aᵀ b; with `add`, added to out. A 4×8 block of out stays in registers."""
    down, along = (1, a.shape[1]) if flip else (a.shape[1], 1)
    for i in range(0, rows, 4):
        for j in range(0, columns, 8):
            c00 = c01 = c10 = c11 = c20 = c21 = c30 = c31 = splat(0.0)
            if add:
                c00, c01 = load(out, i, j), load(out, i, j + 4)
                c10, c11 = load(out, i + 1, j), load(out, i + 1, j + 4)
                c20, c21 = load(out, i + 2, j), load(out, i + 2, j + 4)
                c30, c31 = load(out, i + 3, j), load(out, i + 3, j + 4)
            for k in range(inner):
                at = i * down + k * along
                left, right = load(b, k, j), load(b, k, j + 4)
                a0, a1 = splat(peek(a, 0, at)), splat(peek(a, 0, at + down))
                a2, a3 = splat(peek(a, 0, at + 2 * down)), splat(peek(a, 0, at + 3 * down))
                c00, c01, c10, c11 = c00 + a0 * left, c01 + a0 * right, c10 + a1 * left, c11 + a1 * right
                c20, c21, c30, c31 = c20 + a2 * left, c21 + a2 * right, c30 + a3 * left, c31 + a3 * right
            _store_pair(out, i, j, c00, c01)
            _store_pair(out, i + 1, j, c10, c11)
            _store_pair(out, i + 2, j, c20, c21)
            _store_pair(out, i + 3, j, c30, c31)


@helper
def _store_pair(out: np.ndarray, row: int, column: int, left: object, right: object) -> None:
    store(out, row, column, left)
    store(out, row, column + LANES, right)


@helper
def gram(
    out: np.ndarray, x: np.ndarray, start: int, nodes: int, factor: float, m: np.ndarray, spare: np.ndarray
) -> None:
    """The smaller of MᵀM and MMᵀ, for M = factor · x[start : start + nodes]. A wide M is left in `m`."""
    width = x.shape[1]
    wide = nodes < width
    order = min(nodes, width)
    clear(out, order, order)
    step = nodes if wide else CHUNK
    for row in range(0, nodes, step):
        rows = min(step, nodes - row)
        read(m, x, start + row, rows, width, factor)
        if wide:
            transpose(spare, m, rows, width)
        multiply(out, m, spare if wide else m, order, width if wide else rows, order, not wide, row > 0)
