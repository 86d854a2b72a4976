"""The partial derivatives of Σ w[pair, group] · a[component, i] · b[component, j], for each channel.

An array of vectors is [components · rows, channels]. Where b has a single channel, that serves for all.
"""

from typing import Any

import numpy as np
from numba import prange

from nonlinlab.linalg.cpu.compilation import helper
from nonlinlab.linalg.cpu.lanes import OWN_WIDTH, own_lanes
from nonlinlab.linalg.cpu.simd import peek, total
from nonlinlab.linalg.cpu.threads import threaded


@helper
def _times(number: Any, b: np.ndarray, row: int, column: int) -> Any:
    return number * peek(b, row, 0) if b.shape[1] == 1 else number * own_lanes(b, column, 0)[row]


@threaded
def inner_products(
    _: int, out: np.ndarray, a: np.ndarray, b: np.ndarray, i: np.ndarray, j: np.ndarray, starts: np.ndarray
) -> None:
    """By w."""
    groups, rows_a, rows_b = len(starts) - 1, len(a) // starts[-1], len(b) // starts[-1]
    for pair in prange(len(i)):
        at, to = i[pair], j[pair]
        for column in range(0, out.shape[1], OWN_WIDTH):
            first, results = own_lanes(a, column, 0), own_lanes(out, column, 0)
            for group in range(groups):
                start = starts[group]
                product = _times(first[start * rows_a + at], b, start * rows_b + to, column)
                for k in range(start + 1, starts[group + 1]):
                    product += _times(first[k * rows_a + at], b, k * rows_b + to, column)
                results[np.int64(pair) * groups + group] = product


@threaded
def weighted_sums(
    threads: int, w: np.ndarray, out: np.ndarray, b: np.ndarray, i: np.ndarray, j: np.ndarray, starts: np.ndarray
) -> None:
    """By a, added to `out`. Each thread has its own channels, so the order of every sum is fixed."""
    groups, rows_a, rows_b = len(starts) - 1, len(out) // starts[-1], len(b) // starts[-1]
    for worker in prange(threads):
        for pair in range(len(i)):
            at, to = i[pair], j[pair]
            for column in range(np.int64(worker) * OWN_WIDTH, w.shape[1], threads * OWN_WIDTH):
                sums, weights = own_lanes(out, column, 0), own_lanes(w, column, 0)
                for group in range(groups):
                    weight = weights[pair * groups + group]
                    for k in range(starts[group], starts[group + 1]):
                        sums[k * rows_a + at] += _times(weight, b, k * rows_b + to, column)


@threaded
def channel_sums(_: int, w: np.ndarray, a: np.ndarray, out: np.ndarray, i: np.ndarray, starts: np.ndarray) -> None:
    """By a b that has a single channel, and a row for each pair."""
    groups, rows_a = len(starts) - 1, len(a) // starts[-1]
    for pair in prange(len(i)):
        for group in range(groups):
            for k in range(starts[group], starts[group + 1]):
                of_w, of_a = np.int64(pair) * groups + group, k * rows_a + i[pair]
                product = own_lanes(w, 0, 0)[of_w] * own_lanes(a, 0, 0)[of_a]
                for column in range(OWN_WIDTH, w.shape[1], OWN_WIDTH):
                    product += own_lanes(w, column, 0)[of_w] * own_lanes(a, column, 0)[of_a]
                out[k * len(i) + np.int64(pair), 0] = total(product)
