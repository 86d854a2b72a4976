"""A sparse B = LDLᵀ, solves with it, the entries of B⁻¹ on L's pattern, and their derivatives.

Each function works on the columns `first` to `last` of a `Pattern`, on views from `lanes`. The factors have L under
the diagonal and D⁻¹ on it.
"""

from typing import Any

from nonlinlab.linalg.cpu.compilation import helper
from nonlinlab.linalg.cpu.pattern import Pattern


@helper
def factorise(pattern: Pattern, first: int, last: int, matrix: Any) -> None:
    """In place."""
    starts, rows, pairs, q = pattern.starts, pattern.rows, pattern.pairs, pattern.pair_starts[first]
    for j in range(first, last):
        inverse = matrix[starts[j]] = 1.0 / matrix[starts[j]]
        for b in range(starts[j] + 1, starts[j + 1]):
            factor = matrix[b] * inverse
            matrix[starts[rows[b]]] -= factor * matrix[b]
            for a in range(b + 1, starts[j + 1]):
                matrix[pairs[q]] -= factor * matrix[a]
                q += 1
            matrix[b] = factor


@helper
def solve(pattern: Pattern, first: int, last: int, factors: Any, y: Any) -> None:
    """In place."""
    starts, rows = pattern.starts, pattern.rows
    for j in range(first, last):
        for b in range(starts[j] + 1, starts[j + 1]):
            y[rows[b]] -= factors[b] * y[j]
    for j in range(last - 1, first - 1, -1):
        total = y[j] * factors[starts[j]]
        for b in range(starts[j] + 1, starts[j + 1]):
            total -= factors[b] * y[rows[b]]
        y[j] = total


@helper
def invert(pattern: Pattern, first: int, last: int, factors: Any, g: Any) -> None:
    """Takahashi's recurrence."""
    starts, rows, pairs = pattern.starts, pattern.rows, pattern.pairs
    for j in range(last - 1, first - 1, -1):
        q, diagonal = pattern.pair_starts[j], factors[starts[j]]
        for b in range(starts[j] + 1, starts[j + 1]):
            g[b] = 0.0
        for b in range(starts[j] + 1, starts[j + 1]):
            factor = factors[b]
            total = g[b] - factor * g[starts[rows[b]]]
            for a in range(b + 1, starts[j + 1]):
                known = g[pairs[q]]
                total -= factors[a] * known
                g[a] -= factor * known
                q += 1
            g[b] = total
            diagonal -= factor * total
        g[starts[j]] = diagonal


@helper
def differentiate_factors(pattern: Pattern, first: int, last: int, factors: Any, change: Any) -> None:
    """From a change of B to that of its factors, in place."""
    starts, rows, pairs, q = pattern.starts, pattern.rows, pattern.pairs, pattern.pair_starts[first]
    for j in range(first, last):
        inverse, of_pivot = factors[starts[j]], change[starts[j]]
        change[starts[j]] = 0.0 - of_pivot * inverse * inverse
        for b in range(starts[j] + 1, starts[j + 1]):
            factor = factors[b]
            rest = change[b] - factor * of_pivot
            change[starts[rows[b]]] -= factor * (change[b] + rest)
            for a in range(b + 1, starts[j + 1]):
                change[pairs[q]] -= change[a] * factor + factors[a] * rest
                q += 1
            change[b] = rest * inverse


@helper
def differentiate_inverse(pattern: Pattern, first: int, last: int, factors: Any, change: Any, g: Any, dg: Any) -> None:
    """From the `change` of the factors to that of g."""
    starts, rows, pairs = pattern.starts, pattern.rows, pattern.pairs
    for j in range(last - 1, first - 1, -1):
        q, diagonal = pattern.pair_starts[j], change[starts[j]]
        for b in range(starts[j] + 1, starts[j + 1]):
            dg[b] = 0.0
        for b in range(starts[j] + 1, starts[j + 1]):
            factor, of_factor, own = factors[b], change[b], starts[rows[b]]
            total = dg[b] - factor * dg[own] - of_factor * g[own]
            for a in range(b + 1, starts[j + 1]):
                known, of_known = g[pairs[q]], dg[pairs[q]]
                total -= factors[a] * of_known + change[a] * known
                dg[a] -= factor * of_known + of_factor * known
                q += 1
            dg[b] = total
            diagonal -= factor * total + of_factor * g[b]
        dg[starts[j]] = diagonal
