"""Stability of a loss curve, one value an epoch."""

import math
from collections.abc import Sequence

import numpy as np

from nonlinlab.runs import Row

_SPIKE_WINDOW = 5


def roughness(losses: Sequence[float]) -> float:
    """The mean of |a − 2b + c| / (|a| + 2|b| + |c|) over neighbouring a, b, c: 0 for a line, and at most 1."""
    if len(losses) < 3:
        return math.nan
    bend = abs(np.diff(losses, 2))
    size = np.convolve(np.abs(losses), [1, 2, 1], "valid")
    return float(np.divide(bend, size, out=np.zeros(len(bend)), where=size > 0).mean())


def spikes(losses: Sequence[float]) -> int:
    """How often the loss climbs above the median of the five epochs before by more than half of it."""
    if len(losses) <= _SPIKE_WINDOW:
        return 0
    before = np.median(np.lib.stride_tricks.sliding_window_view(losses[:-1], _SPIKE_WINDOW), axis=1)
    above = np.array(losses[_SPIKE_WINDOW:]) > before + 0.5 * abs(before)
    return int((np.diff(above.astype(int), prepend=0) == 1).sum())


def epochs_to_converge(losses: Sequence[float]) -> int:
    """The number of epochs until the loss has made 95% of its fall from the first value to the lowest."""
    lowest = min(losses)
    return 1 + next(i for i, loss in enumerate(losses) if loss <= lowest + 0.05 * (losses[0] - lowest))


def summarise(history: list[Row], best: Row) -> dict[str, float]:
    """The run's `stability/` values that follow from its rows."""

    def column(key: str) -> list[float]:
        return [row[key] for row in history if math.isfinite(row.get(key, math.nan))]

    summary: dict[str, float] = {"nonfinite_steps": int(sum(column("stability/nonfinite_steps")))}
    if train := column("train/loss"):
        summary |= {"train_loss_roughness": roughness(train), "epochs_to_converge": epochs_to_converge(train)}
        summary["train_loss_max"] = max(train)
    if held_out := column("val/loss"):
        summary |= {"loss_roughness": roughness(held_out), "loss_spikes": spikes(held_out)}
    if "val/loss" in best:
        summary["generalisation_gap"] = best["val/loss"] - best["train/loss"]
    for name in ("grad_norm_mean", "grad_norm_max", "update_ratio", "sign_flip_rate"):
        if series := column(f"stability/{name}"):
            summary[name] = max(series) if name.endswith("max") else sum(series) / len(series)
    return {f"stability/{name}": value for name, value in summary.items()}
