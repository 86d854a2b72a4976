"""The eigenvectors of one small symmetric matrix: Householder reduction, then implicit QL steps.

The method is that of EISPACK's tred2 and tql2, arranged so that every inner loop runs along a row.
"""

import math

import numpy as np

from nonlinlab.linalg.cpu.compilation import helper
from nonlinlab.linalg.cpu.dense import clear, padded
from nonlinlab.linalg.cpu.simd import LANES, load, peek, splat, store, total

# The rows of the `work` array.
VALUES, _COUPLINGS, _BETAS, _UPDATE = range(4)
WORK_ROWS = 4
_EPSILON = 2.0**-52
_MOST_STEPS = 60  # for one eigenvalue; two are usual


@helper
def solve(a: np.ndarray, order: int, vectors: np.ndarray, work: np.ndarray, ranking: np.ndarray) -> None:
    """Overwrite `a`, whose largest entry is near 1 or larger.

    The k-th largest eigenvalue is left in `work[VALUES, ranking[k]]`, its vector in `vectors[ranking[k]]`.
    """
    _reduce(a, order, work)
    _accumulate(a, order, vectors, work)
    _iterate(order, vectors, work[VALUES], work[_COUPLINGS])
    for k in range(order):
        place = k
        while place > 0 and work[VALUES, ranking[place - 1]] < work[VALUES, k]:
            ranking[place] = ranking[place - 1]
            place -= 1
        ranking[place] = k


@helper
def _dot(a: np.ndarray, i: int, b: np.ndarray, j: int, length: int) -> float:
    lanes = splat(0.0)
    for column in range(0, length, LANES):
        lanes = lanes + load(a, i, column) * load(b, j, column)
    return total(lanes)


@helper
def _reduce(a: np.ndarray, order: int, work: np.ndarray) -> None:
    """Make `a` tridiagonal from the last row up. Row i is left holding its reflector v, of I − β v vᵀ."""
    for i in range(order - 1, 0, -1):
        work[VALUES, i] = a[i, i]
        pivot = a[i, i - 1]
        for j in range(i - 1, padded(i)):
            a[i, j] = work[_UPDATE, j] = 0.0
        rest = _dot(a, i, a, i, i)
        if rest < _EPSILON**4:
            work[_COUPLINGS, i - 1], work[_BETAS, i] = pivot, 0.0
            continue
        coupling = -math.copysign(math.sqrt(rest + pivot * pivot), pivot)
        beta = 1.0 / (coupling * (coupling - pivot))
        work[_COUPLINGS, i - 1], work[_BETAS, i] = coupling, beta
        a[i, i - 1] = pivot - coupling
        for k in range(i):
            work[_UPDATE, np.uintp(k)] = beta * _dot(a, k, a, i, i)
        half = splat(0.5 * beta * _dot(work, _UPDATE, a, i, i))
        for j in range(0, i, LANES):
            store(work, _UPDATE, j, load(work, _UPDATE, j) - half * load(a, i, j))
        for k in range(i):
            v, w = splat(peek(a, i, k)), splat(peek(work, _UPDATE, k))
            for j in range(0, i, LANES):
                store(a, k, j, load(a, k, j) - v * load(work, _UPDATE, j) - w * load(a, i, j))
    work[VALUES, 0] = a[0, 0]
    work[_COUPLINGS, order - 1] = 0.0


@helper
def _accumulate(a: np.ndarray, order: int, vectors: np.ndarray, work: np.ndarray) -> None:
    """Multiply the reflectors together."""
    clear(vectors, order, order)
    for i in range(order):
        vectors[i, i] = 1.0
    for i in range(2, order):
        beta = work[_BETAS, i]
        if beta == 0.0:
            continue
        for k in range(i):
            work[_UPDATE, np.uintp(k)] = beta * _dot(vectors, k, a, i, i)
        for k in range(i):
            amount = splat(peek(work, _UPDATE, k))
            for j in range(0, i, LANES):
                store(vectors, k, j, load(vectors, k, j) - amount * load(a, i, j))


@helper
def _iterate(order: int, vectors: np.ndarray, d: np.ndarray, e: np.ndarray) -> None:
    """Diagonalise the tridiagonal matrix with diagonal d and couplings e, rotating `vectors` along."""
    size = 0.0
    for i in range(order):
        size = max(size, abs(d[i]) + abs(e[i]))
    for low in range(order):
        for step in range(_MOST_STEPS + 1):
            high = low
            while abs(e[np.uintp(high)]) > _EPSILON * size:
                high += 1
            if high == low:
                break
            if step == _MOST_STEPS:
                d[low] = np.nan
                break
            _chase(low, high, order, vectors, d, e)


@helper
def _chase(low: int, high: int, order: int, vectors: np.ndarray, d: np.ndarray, e: np.ndarray) -> None:
    """One QL step with Wilkinson's shift on the block from `low` to `high`."""
    slope = (d[low + 1] - d[low]) / (2.0 * e[low])
    g = d[high] - d[low] + e[low] / (slope + math.copysign(math.sqrt(slope * slope + 1.0), slope))
    sine, cosine, moved = 1.0, 1.0, 0.0
    for i in range(high - 1, low - 1, -1):
        here, below = np.uintp(i), np.uintp(i + 1)
        f, b = sine * e[here], cosine * e[here]
        square = f * f + g * g
        if square < 1e-290:  # the bulge underflowed, so the block has split
            d[below] -= moved
            e[below] = e[high] = 0.0
            return
        # The root and the reciprocal do not wait for each other, which shortens the critical path.
        radius, inverse = math.sqrt(square), 1.0 / square
        e[below] = radius
        sine, cosine = f * inverse * radius, g * inverse * radius
        diagonal = d[below] - moved
        mixed = ((d[here] - diagonal) * f + 2.0 * g * b) * inverse
        moved = f * mixed
        d[below] = diagonal + moved
        g = g * mixed - b
        s, c = splat(sine), splat(cosine)
        for j in range(0, order, LANES):
            upper, lower = load(vectors, i, j), load(vectors, i + 1, j)
            store(vectors, i + 1, j, s * upper + c * lower)
            store(vectors, i, j, c * upper - s * lower)
    d[low] -= moved
    e[low], e[high] = g, 0.0
