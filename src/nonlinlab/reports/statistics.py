"""Intervals and paired tests for runs that share their splits."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% interval, and the two-sided p-value of its being zero."""

    mean: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan


def estimate(values: pd.Series, overlap: float) -> Estimate:
    """Student's t, with the variance of the mean s² (1/n + overlap) of Nadeau and Bengio, 2003.

    `overlap` is the ratio of test to training samples for folds of one data set, and 0 for independent values.
    """
    values = values.dropna()
    count, mean = len(values), float(values.mean())
    if count < 2:
        return Estimate(mean)
    error = float(values.std()) * math.sqrt(1 / count + overlap)
    if error <= 1e-12 * abs(mean):  # equal differences are no proof; a sign test is what they support
        return Estimate(mean, mean, mean, 1.0 if mean == 0 else 2.0 ** (1 - count))
    margin = float(stdtrit(count - 1, 1 - SIGNIFICANCE / 2)) * error
    return Estimate(mean, mean - margin, mean + margin, float(2 * stdtr(count - 1, -abs(mean) / error)))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's correction for testing several hypotheses. NaN, for no test, stays NaN."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    tests = np.isfinite(p_values).sum()
    adjusted[order] = np.maximum.accumulate(p_values[order] * (tests - np.arange(len(order)))).clip(max=1)
    return adjusted


class Paired:
    """One metric of one data set's runs, lined up by split and seed.

    With several splits the unit is the split, and seeds are averaged inside it. With one, the unit is the seed,
    and conclusions hold for that split alone.
    """

    def __init__(self, runs: pd.DataFrame, metric: str) -> None:
        scored = runs.dropna(subset=[metric, "data/fingerprint"]).astype({metric: float})
        cells = scored.pivot_table(metric, ["data/fingerprint", "seed"], "name")
        self.cells = cells.reindex(columns=runs["name"].unique())
        self.splits = scored["data/fingerprint"].nunique()
        resampled = self.splits > 1 and not scored["data/generated"].all()
        # Around a test set that the user holds out, it is the validation samples that the folds take in turn.
        tests = scored.get("data/test_fingerprint")
        self.one_test_set = tests is not None and tests.notna().all() and tests.nunique() == 1
        turned = "data/val_size" if self.one_test_set else "data/test_size"
        self.overlap = float((scored[turned] / scored["data/train_size"]).mean()) if resampled else 0.0
        diverged = (runs.reindex(columns=["status"])["status"] == "diverged").groupby(runs["name"], sort=False)
        # One divergence settles a question of stability. For a score, only a model that never finished is out.
        out = diverged.any() if metric.startswith("stability/") else diverged.all()
        self.out_of_the_running: list[str] = out.index[out].tolist()

    def _estimate(self, cells: pd.Series) -> Estimate:
        return estimate(cells.groupby(level=0).mean() if self.splits > 1 else cells, self.overlap)

    def of(self, name: str) -> Estimate:
        return self._estimate(self.cells[name])

    def difference(self, first: str, second: str) -> Estimate:
        return self._estimate(self.cells[first] - self.cells[second])

    def standing(self, names: list[str]) -> pd.Series:
        """Each one's mean distance from the others on the same splits and seeds.

        Plain means would reward a model for failing on the hard folds. They serve only where no runs are shared.
        """
        cells = self.cells[names]
        shared = cells[cells.count(axis=1) > 1]
        cells = (
            shared.sub(shared.mean(axis=1), axis=0) if shared.count().all() and cells.isna().any(axis=None) else cells
        )
        return pd.Series({name: self._estimate(cells[name]).mean for name in names}, dtype=float)

    def seed_spread(self, name: str) -> float:
        """The standard deviation between seeds on the same split, pooled over the splits."""
        return math.sqrt(self.cells[name].groupby(level=0).var().mean()) if len(self.cells) else math.nan

    def differences(self, ranked: list[str], most_names: int = 30) -> pd.DataFrame:
        """Every pair, with p corrected for their number. Past `most_names`, only the pairs with the first."""
        pairs = list(combinations(ranked, 2)) if len(ranked) <= most_names else [(ranked[0], b) for b in ranked[1:]]
        rows = [(a, b, *vars(self.difference(a, b)).values()) for a, b in pairs]
        table = pd.DataFrame(rows, columns=["first", "second", "difference", "low", "high", "p"])
        p = table["p"].to_numpy(float)
        # The first was chosen for being best, so all the pairs it might have been in are still counted.
        table["p"] = holm(p) if len(ranked) <= most_names else (p * math.comb(len(ranked), 2)).clip(max=1)
        return table.assign(clear=(table["p"] < SIGNIFICANCE).astype("boolean").mask(table["p"].isna()))
