"""The choices that turn an SVD into a function.

They use arithmetic operators only, so the CPU kernels apply them to numbers and the portable path to tensors.
"""

from functools import cache
from typing import Any

import numpy as np
from numba.extending import register_jitable

# A singular value under this share of the largest counts as zero, by the input's bytes per number. In float32
# the input's rounding sets the level, in float64 the Gram matrix's.
RANK_TOLERANCE = {4: 1e-5, 8: 3e-7}
# The projector raises a node's m to this share of the rest of its column's squared norm. Under it, float64 loses m.
LEAST_MASS = 1e-10


@register_jitable
def sign_score(third_moment: Any, eigenvalue: Any, tie_break: Any) -> Any:
    """A column's sign makes this positive: its skewness, which ignores node order, and a small tie-break.

    `tie_break` is the right singular vector's inner product with `tie_break_weights`. It decides when the
    column is symmetric about zero, as the second column of any two unit rows is.
    """
    return third_moment + 1e-3 * tie_break * eigenvalue * eigenvalue**0.5


@cache
def tie_break_weights(width: int) -> np.ndarray:
    """Irrational ratios, so that no vector of small integers is orthogonal to them."""
    return np.cos(np.arange(width) + 0.5)


@register_jitable
def damped_inverse_gap(a: Any, b: Any, damping: float) -> Any:
    """1 / (a − b) for eigenvalues well apart, falling smoothly to 0 at a tie, alike at every scale."""
    gap = a - b
    gap2 = gap * gap
    floor2 = (damping * (a + b)) ** 2
    return gap * gap2 / (gap2 * gap2 + floor2 * floor2 + 1e-300)


@register_jitable
def safe_shift(shift: Any, trace: Any) -> Any:
    """A shift that keeps G + shift·I invertible in float64, however large and singular G is."""
    return shift + 1e-13 * trace
