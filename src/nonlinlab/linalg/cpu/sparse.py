"""Sparse times dense on the CPU, summed in float64."""

import numpy as np
import torch
from torch import Tensor

from nonlinlab.linalg.cpu.compilation import array, kernel
from nonlinlab.linalg.cpu.simd import LANES, load, peek, splat, store
from nonlinlab.linalg.cpu.threads import run, thread_count


def compress_rows(rows: Tensor, columns: Tensor, values: Tensor, size: int) -> tuple[Tensor, ...]:
    starts, entries = np.zeros(size + 2, np.int64), (np.empty(rows.shape, np.int64), np.empty(rows.shape))
    if not _compress(array(rows.long()), array(columns.long()), array(values.double()), starts, *entries):
        raise IndexError(f"edge_index names a node outside 0 to {size - 1}")
    return tuple(map(torch.from_numpy, (starts[:-1], *entries)))


def sparse_product(x: Tensor, starts: Tensor, columns: Tensor, values: Tensor) -> Tensor:
    out = x.new_empty(x.shape)
    threads = thread_count(columns.numel() * x.shape[1] // 2)
    run(_product, threads, *map(array, (starts, columns, values, x, out)))
    return out


@kernel
def _compress(
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    sorted_columns: np.ndarray,
    sorted_values: np.ndarray,
) -> bool:
    size = len(starts) - 2
    for e in range(len(rows)):
        if not (0 <= rows[e] < size and 0 <= columns[e] < size):
            return False
        starts[rows[e] + 2] += 1
    for i in range(size):
        starts[i + 2] += starts[i + 1]
    for e in range(len(rows)):
        slot = starts[rows[e] + 1]
        sorted_columns[slot], sorted_values[slot] = columns[e], values[e]
        starts[rows[e] + 1] = slot + 1
    return True


@kernel
def _product(
    worker: int,
    workers: int,
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
) -> None:
    size, width = x.shape
    whole = width & -(2 * LANES)
    for i in range(size * worker // workers, size * (worker + 1) // workers):
        entries = range(np.uintp(starts[i]), np.uintp(starts[i + 1]))
        for j in range(0, whole, 2 * LANES):
            left = right = splat(0.0)
            for e in entries:
                left = left + splat(values[e]) * load(x, columns[e], j)
                right = right + splat(values[e]) * load(x, columns[e], j + LANES)
            store(out, i, j, left)
            store(out, i, j + LANES, right)
        for j in range(whole, width):
            one = 0.0
            for e in entries:
                one += values[e] * peek(x, columns[e], j)
            out[i, j] = one
