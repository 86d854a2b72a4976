"""Matching models by their number of parameters."""

from bisect import bisect_left
from collections.abc import Callable

from torch import nn


def count_parameters(module: nn.Module) -> int:
    """In real numbers: a complex parameter counts twice."""
    return sum(p.numel() * (2 if p.is_complex() else 1) for p in module.parameters())


def width_for(budget: int, count_at: Callable[[int], int]) -> int:
    """The width whose count of parameters is nearest to the budget."""
    limit = 2
    while count_at(limit) < budget:
        limit *= 2
    above = bisect_left(range(limit), budget, lo=2, key=count_at)
    return min(above - 1, above, key=lambda width: abs(count_at(width) - budget))
