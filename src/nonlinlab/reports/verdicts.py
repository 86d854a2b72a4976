"""Statistics as sentences."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nonlinlab.reports.statistics import SIGNIFICANCE, Estimate, Paired, holm
from nonlinlab.runs import higher_is_better
from nonlinlab.runs.keys import Directions
from nonlinlab.runs.status import NOT_TAKEN


def number(value: float, style: str = ".4g") -> str:
    return "–" if math.isnan(value) else format(value, style)


def interval(low: float, high: float) -> str:
    return "–" if math.isnan(low) else f"{number(low)} to {number(high)}"


def ranking(paired: Paired, metric: str, directions: Directions | None = None) -> list[str]:
    """The names from best to worst; then those that diverged, and last those with no score."""
    scored = [name for name in paired.cells if paired.cells[name].notna().any()]
    groups = [[name for name in scored if (name in paired.out_of_the_running) == out] for out in (False, True)]
    standings = (paired.standing(names) for names in groups)
    ascending = not higher_is_better(metric, directions)
    ranked = [name for standing in standings for name in standing.sort_values(ascending=ascending, kind="stable").index]
    return ranked + [name for name in paired.cells if name not in ranked]


def _listed(names: list[str]) -> str:
    if len(names) > 4:
        return f"{', '.join(names[:3])} and {len(names) - 3} others"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def verdict(paired: Paired, metric: str, directions: Directions | None = None) -> str:
    everyone, out = ranking(paired, metric, directions), paired.out_of_the_running
    ranked = [name for name in everyone if paired.cells[name].notna().any() and name not in out]
    if not ranked:
        return (
            "No model is best: every one diverged." if out == list(paired.cells) else f"No finished run has {metric}."
        )
    best, mean = ranked[0], paired.of(ranked[0]).mean
    aside = f" {_listed(out)} diverged, and {'is' if len(out) == 1 else 'are'} not ranked." if out else ""
    if len(ranked) == 1:
        return f"{best} has {metric} {number(mean)}.{aside}"
    sign = 1 if higher_is_better(metric, directions) else -1
    lead = f"{best} has the best mean {metric} ({number(mean)})"
    if any(sign * (paired.of(name).mean - mean) > 0 for name in ranked):
        lead = f"{best} leads in {metric} on the splits and seeds that the models share"
    rivals = paired.differences(everyone).loc[lambda table: (table["first"] == best) & table["second"].isin(ranked)]
    if rivals["p"].isna().all():
        return f"{lead}, but there are too few runs to test the difference.{aside}"
    scope = " on this one split" if paired.splits == 1 else " on this one test set" * paired.one_test_set
    clear, ahead = rivals["p"] < SIGNIFICANCE, sign * rivals["difference"] > 0
    findings = {
        f"is clearly better than {{}}{scope}": clear & ahead,
        f"is clearly worse than {{}}{scope}": clear & ~ahead,
        "shows no clear difference from {}": rivals["p"] >= SIGNIFICANCE,
        "shares too few runs with {} for a test": rivals["p"].isna(),
    }
    phrases = [
        text.format(_listed(rivals["second"][which].tolist())) for text, which in findings.items() if which.any()
    ]
    return f"{lead}; it {', and '.join(phrases)}.{aside}"


def caveat(runs: pd.DataFrame) -> str:
    """Which models got less of the data than there is, and what became of the runs that did not finish."""
    limited = runs.loc[runs[NOT_TAKEN].notna(), "name"].unique() if NOT_TAKEN in runs else []
    unused = f" The features of edges or graphs did not reach {', '.join(limited)}." if len(limited) else ""
    counts = runs.loc[runs["status"] != "finished", "status"].value_counts()
    effect = {"diverged": "scored with the best weights before that"}
    parts = [f"{count} {status} ({effect.get(status, 'no score')})" for status, count in counts.items()]
    return unused + (f" Of {len(runs)} runs: {', '.join(parts)}." if parts else "")


@dataclass(frozen=True)
class Claim:
    text: str
    verdict: str
    evidence: str


def judge(claims: list[dict[str, Any]], runs: pd.DataFrame) -> list[Claim]:
    """Test claims on the `metric` of the variant `of`, with p-values corrected for their number.

    A claim has one of: `below` or `above`, another variant; `near`, another variant, with a `margin`; `at_least`.
    """
    names = set(runs["name"])
    usable = [c for c in claims if c["metric"] in runs and {c["of"], _other(c) or c["of"]} <= names]
    paired = [Paired(runs, claim["metric"]) for claim in usable]
    results = [
        values.difference(claim["of"], other) if (other := _other(claim)) else values.of(claim["of"])
        for claim, values in zip(usable, paired, strict=True)
    ]
    is_tested = [bool(claim.keys() & {"below", "above"}) for claim in usable]
    p_values = holm(np.where(is_tested, [result.p for result in results], math.nan))
    return [_judged(*parts) for parts in zip(usable, paired, results, p_values, strict=True)]


def _other(claim: dict[str, Any]) -> str | None:
    return claim.get("below") or claim.get("above") or claim.get("near")


def _judged(claim: dict[str, Any], paired: Paired, result: Estimate, p: float) -> Claim:
    other, span = _other(claim), f"95% interval {interval(result.low, result.high)}"
    evidence = f"{claim['metric']} is {number(paired.of(claim['of']).mean)} for {claim['of']}"
    if other is None:
        holds, fails = result.low >= claim["at_least"], result.high < claim["at_least"]
        evidence += f" ({span})."
    else:
        evidence += f" and {number(paired.of(other).mean)} for {other}; difference {number(result.mean)} ({span})."
        if "near" in claim:
            margin = claim["margin"]
            holds, fails = -margin <= result.low and result.high <= margin, result.low > margin or result.high < -margin
        else:
            as_claimed = (result.mean < 0) == ("below" in claim)
            holds, fails = p < SIGNIFICANCE and as_claimed, p < SIGNIFICANCE and not as_claimed
    undecided = "Not tested" if math.isnan(result.low) else "Not shown"
    return Claim(claim["text"], "Holds" if holds else "Does not hold" if fails else undecided, evidence)
