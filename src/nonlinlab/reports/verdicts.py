"""Statistics as sentences."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nonlinlab.reports.statistics import SIGNIFICANCE, Estimate, Paired, holm
from nonlinlab.runs import higher_is_better


def number(value: float, style: str = ".4g") -> str:
    return "–" if math.isnan(value) else format(value, style)


def interval(low: float, high: float) -> str:
    return "–" if math.isnan(low) else f"{number(low)} to {number(high)}"


def ranking(paired: Paired, metric: str) -> list[str]:
    """The names from best to worst, and last those with no score."""
    means = pd.Series({name: paired.of(name).mean for name in paired.cells}, dtype=float)
    return means.sort_values(ascending=not higher_is_better(metric), kind="stable").index.tolist()


def _listed(names: list[str]) -> str:
    if len(names) > 4:
        return f"{', '.join(names[:3])} and {len(names) - 3} others"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def verdict(paired: Paired, metric: str) -> str:
    ranked = [name for name in ranking(paired, metric) if paired.cells[name].notna().any()]
    if not ranked:
        return f"No run has a value of {metric} yet."
    best, mean = ranked[0], number(paired.of(ranked[0]).mean)
    if len(ranked) == 1:
        return f"{best} has {metric} {mean}."
    rivals = paired.differences(ranked).loc[lambda table: table["first"] == best]
    lead = f"{best} has the best mean {metric} ({mean})"
    if rivals["p"].isna().all():
        return f"{lead}, but there are too few runs to test the difference."
    scope = " on this one split" if paired.splits == 1 else ""
    beaten, level = (rivals.loc[rivals["clear"] == clear, "second"].tolist() for clear in (True, False))
    findings = [f"is clearly better than {_listed(beaten)}{scope}"] if beaten else []
    findings += [f"shows no clear difference from {_listed(level)}"] if level else []
    return f"{lead}; it {', and '.join(findings)}."


def caveat(runs: pd.DataFrame) -> str:
    """What became of the runs that did not finish."""
    counts = runs.loc[runs["status"] != "finished", "status"].value_counts()
    effect = {"diverged": "scored with the best weights before that"}
    parts = [f"{count} {status} ({effect.get(status, 'no score')})" for status, count in counts.items()]
    return f" Of {len(runs)} runs: {', '.join(parts)}." if parts else ""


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
    return Claim(claim["text"], "Holds" if holds else "Does not hold" if fails else "Not shown", evidence)
