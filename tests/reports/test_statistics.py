import numpy as np
import pandas as pd
import pytest
from scipy import stats

from nonlinlab.reports.statistics import Paired, estimate, holm
from nonlinlab.reports.verdicts import judge, verdict


def runs(scores, generated=False):
    """From each name's scores, as [folds, seeds]."""
    rows = [
        {"name": name, "data/fingerprint": str(fold), "seed": seed, "test/loss": value}
        for name, table in scores.items()
        for (fold, seed), value in np.ndenumerate(table)
    ]
    return pd.DataFrame(rows).assign(**{"data/generated": generated, "data/train_size": 90, "data/test_size": 10})


def test_one_split_gives_scipys_paired_test_over_seeds():
    a, b = np.random.default_rng(0).normal(size=(2, 1, 8))
    ours, theirs = Paired(runs({"a": a, "b": b}), "test/loss").difference("a", "b"), stats.ttest_rel(a[0], b[0])
    assert (ours.p, ours.low, ours.high) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()))


def test_overlapping_folds_widen_the_interval_and_seeds_do_not_count_as_folds():
    table = np.random.default_rng(0).normal(size=(10, 3))
    paired = Paired(runs({"a": table}), "test/loss")
    margin = stats.t.ppf(0.975, 9) * table.mean(1).std(ddof=1) * np.sqrt(1 / 10 + 1 / 9)
    assert paired.of("a").high == pytest.approx(table.mean() + margin)
    assert paired.seed_spread("a") == pytest.approx(np.sqrt(table.var(1, ddof=1).mean()))
    assert Paired(runs({"a": table}, generated=True), "test/loss").overlap == 0


def test_holm():
    np.testing.assert_allclose(holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005])), [0.03, 0.06, np.nan, 0.06, 0.02])


def test_two_equal_differences_prove_nothing():
    assert estimate(pd.Series([0.1, 0.1]), 0).p == 0.5


def test_verdicts_and_claims():
    noise = np.random.default_rng(0).normal(scale=0.1, size=(3, 10, 1))
    table = runs({"good": noise[0], "twin": noise[1] + 0.06, "bad": noise[2] + 5})
    text = verdict(Paired(table, "test/loss"), "test/loss")
    assert "clearly better than bad" in text and "no clear difference from" in text
    kinds = [{"below": "bad"}, {"above": "bad"}, {"below": "twin"}, {"near": "twin", "margin": 1}, {"at_least": 3}]
    claims = judge([{"text": "", "metric": "test/loss", "of": "good"} | kind for kind in kinds], table)
    assert [claim.verdict for claim in claims] == ["Holds", "Does not hold", "Not shown", "Holds", "Does not hold"]


def test_failing_on_the_hard_folds_wins_nothing():
    hardness = np.r_[np.zeros(5), np.full(5, 10)][:, None] + np.random.default_rng(0).normal(0, 0.01, (2, 10, 1))
    lucky = np.where(np.arange(10)[:, None] < 5, hardness[0] + 1, np.nan)
    lone = np.where(np.arange(10)[:, None] == 0, 5.0, np.nan)
    paired = Paired(runs({"lucky": lucky, "steady": hardness[1], "lone": lone}), "test/loss")
    text = verdict(paired, "test/loss")
    assert text.startswith("steady leads") and "clearly better than lucky" in text
    assert "too few runs with lone for a test" in text and "no clear difference" not in text
    assert paired.differences(["steady", "lone"])["clear"].isna().all()
