"""How numeric node features are standardised."""

from typing import Any

import numpy as np


def fit_scaling(numbers: np.ndarray, training: np.ndarray, one_hot: int, one_graph: bool) -> dict[str, Any]:
    """The spec's fields, from the rows `training` of [nodes, features]. `one_hot` unscaled channels follow those."""
    seen = numbers[training]
    shift, spread = seen.mean(0, dtype=np.float64), seen.std(0, dtype=np.float64)
    flat = spread <= 1e-12 * abs(shift)
    # Indicators stay as they are: standardising a rare one would make it huge.
    indicator = _is_indicator(seen)
    indicator[flat] = _is_indicator(numbers[:, flat])
    if one_graph:  # then training sees the features of every node
        spread[flat] = numbers[:, flat].std(0, dtype=np.float64)
        flat = spread <= 1e-12 * abs(shift)
    return {
        "input_shift": np.where(indicator, 0.0, shift).tolist() + [0.0] * one_hot,
        "input_scale": np.where(indicator | flat, 1.0, spread).tolist() + [1.0] * one_hot,
        "constants": np.flatnonzero(flat & ~indicator).tolist(),
    }


def _is_indicator(numbers: np.ndarray) -> np.ndarray:
    return ((numbers == 0) | (numbers == 1)).all(0)
