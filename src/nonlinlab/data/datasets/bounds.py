"""How far inputs may lie from those that a model was trained on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

Bounds = dict[str, list[float]]
"""The least and greatest value of each quantity in a run's data."""

_WIDTHS = 10


@dataclass(frozen=True)
class Measured:
    """Quantities of nodes, edges, samples or frames. NaN says that one does not apply to that row.

    Lengths may shrink or grow by the two `factors`. Other values may pass their range by ten times its width.
    """

    names: list[str]
    values: np.ndarray  # [rows, names]
    place: Callable[[int], str]  # says where a row is
    factors: tuple[float, float] | None = None
    advice: str = ""

    def outside(self, bounds: Bounds) -> np.ndarray:
        low, high = np.array([bounds.get(name, [np.nan, np.nan]) for name in self.names]).reshape(-1, 2).T
        if self.factors:
            return (self.values < low / self.factors[0]) | (self.values > high * self.factors[1])
        margin = _WIDTHS * (high - low) + 1e-6 * abs(high)  # a constant may be rounded
        return (self.values < low - margin) | (self.values > high + margin)


def fit_bounds(measured: Iterable[Measured]) -> Bounds:
    bounds: Bounds = {}
    for part in measured:
        if len(part.values):
            ranges = np.stack([np.fmin.reduce(part.values), np.fmax.reduce(part.values)], 1)
            bounds |= {name: ends.tolist() for name, ends in zip(part.names, ranges, strict=True) if ends[0] <= ends[1]}
    return bounds


def joined_bounds(first: Bounds, second: Bounds) -> Bounds:
    ends = {name: [*first.get(name, ()), *second.get(name, ())] for name in first | second}
    return {name: [min(values), max(values)] for name, values in ends.items()}


def first_outlier(measured: Iterable[Measured], bounds: Bounds) -> str | None:
    """A sentence on the first row that is far outside the bounds."""
    for part in measured:
        outside = part.outside(bounds)
        if len(rows := np.flatnonzero(outside.any(1))):
            row, column = rows[0], outside[rows[0]].argmax()
            name, others = part.names[column], f", as it is for {len(rows) - 1:,} more" * (len(rows) > 1)
            low, high = bounds[name]
            return (
                f"{part.place(row)}: {name} is {part.values[row, column]:.4g}, far outside the {low:.4g} to {high:.4g} "
                f"of the training data{others}.{part.advice}"
            )
    return None
