"""All that a report says, read from a folder of runs."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from nonlinlab.errors import UserError
from nonlinlab.reports.charts import STABILITY, Chart, run_charts, sweep_charts
from nonlinlab.reports.finding import runs_in
from nonlinlab.reports.grouping import Run
from nonlinlab.reports.statistics import Paired
from nonlinlab.reports.verdicts import Claim, caveat, judge, ranking, verdict
from nonlinlab.runs import higher_is_better
from nonlinlab.runs.folder import STUDY_FILE, read_record
from nonlinlab.runs.keys import Directions, headline_score

# Accuracy alone makes a good model of a rare class look no better than the majority.
_BESIDE = {"accuracy": ["auroc"], "auroc": ["accuracy", "average_precision"], "average_precision": ["auroc"]}
_ALWAYS = ["seed", "data/fingerprint", "data/generated", "parameters", "seconds", "val/loss", "error", *STABILITY]


@dataclass(frozen=True)
class Section:
    """The runs on one data set."""

    dataset: str
    metric: str
    verdict: str
    stability_verdict: str
    table: pd.DataFrame  # a row for each variant, best first
    differences: pd.DataFrame
    references: dict[str, float]
    claims: list[Claim]
    charts: dict[str, list[Chart]]


@dataclass(frozen=True)
class Analysis:
    folder: Path
    kind: str
    command: str
    runs: pd.DataFrame  # those that are compared; a search's trials are not
    sections: list[Section]
    search: list[Chart]
    trial_counts: dict[str, int]


def analyse(folder: Path, metric: str | None = None) -> Analysis:
    study = read_record(folder / STUDY_FILE) if (folder / STUDY_FILE).exists() else {}
    found = runs_in(folder)
    every = pd.DataFrame([run.summary for run in found])
    if every.empty:
        raise UserError(f"{folder} holds no runs.")
    every = every.reindex(columns=list(dict.fromkeys([*every, *_ALWAYS])))
    kind = study.get("kind", "run" if (folder / "summary.json").exists() else "runs")
    tuning = every["tuning"].astype(bool)
    runs, metric = every[~tuning], metric or study.get("metric")
    if metric and len(runs) and not (metric in runs and pd.api.types.is_numeric_dtype(runs[metric])):
        known = ", ".join(key for key in runs if key.startswith(("test/", "val/")))
        raise UserError(f"These runs have no metric {metric}. They have {known}, and those under stability/.")
    directions = _directions(found)
    sections = [
        _section(str(dataset), group, metric, study.get("claims", []), directions)
        for dataset, group in runs.groupby("dataset", sort=False)
    ]
    rerun = f"nonlinlab train --config-path {shlex.quote(str(folder if kind == 'run' else 'RUN'))} --config-name config"
    search = sweep_charts(folder, study["objective"], study["direction"] == "maximize") if kind == "sweep" else []
    trials = every[tuning]
    outcomes = trials["status"].mask(trials["pruned"].notna(), "pruned") if "pruned" in trials else trials["status"]
    counts = outcomes.value_counts().to_dict() if kind == "sweep" or runs.empty else {}
    return Analysis(folder, kind, study.get("command", rerun), runs, sections, search, counts)


def _directions(runs: list[Run]) -> Directions:
    stated = {pair for run in runs for pair in run.candidates[0].get("task", {}).get("directions", {}).items()}
    return {name: direction for name, direction in stated if not {(name, "min"), (name, "max")} <= stated}


def _section(
    dataset: str, runs: pd.DataFrame, metric: str | None, claims: list[dict[str, Any]], directions: Directions
) -> Section:
    filled = runs.dropna(axis=1, how="all")
    metric = metric or headline_score(set(filled))
    # An unfinished run has a validation score, but it is not the one that it would end with.
    ended = runs.copy()
    ended.loc[~runs["status"].isin(["finished", "diverged"]), [metric, *STABILITY]] = float("nan")
    # A curve that was cut short is no smoother for it.
    cut_short = [key for key in runs if key.startswith("stability/") and key != "stability/nonfinite_steps"]
    ended.loc[runs["status"] == "diverged", cut_short] = float("nan")
    paired = Paired(ended, metric)
    ranked = ranking(paired, metric, directions)
    part, _, name = metric.partition("/")
    beside = [key for other in _BESIDE.get(name, ()) if (key := f"{part}/{other}") in filled]
    ended.loc[~runs["status"].isin(["finished", "diverged"]), beside] = float("nan")
    rows = {}
    for name in ranked:
        own, estimate = ended[ended["name"] == name], paired.of(name)
        rows[name] = {
            "runs": len(own),
            "mean": estimate.mean,
            "low": estimate.low,
            "high": estimate.high,
            "seed_spread": paired.seed_spread(name),
            "worst": own[metric].min() if higher_is_better(metric, directions) else own[metric].max(),
            **{key: own[key].astype(float).mean() for key in beside},
            "diverged": int((own["status"] == "diverged").sum()),
            "unscored": int(own[metric].isna().sum()),
            **own[["parameters", "seconds", *STABILITY]].astype(float).median().to_dict(),
        }
    score = metric.removeprefix("test/")
    references = {
        key.split("/")[1].replace("_", " "): float(filled[key].mean())
        for key in filled
        if key.startswith("reference/") and key.split("/")[2] == score
    }
    roughness = "stability/loss_roughness"
    return Section(
        dataset,
        metric,
        verdict(paired, metric, directions) + caveat(runs),
        verdict(Paired(ended, roughness), roughness) if len(ranked) > 1 and metric != roughness else "",
        pd.DataFrame.from_dict(rows, orient="index").rename_axis("model"),
        paired.differences(ranked),
        references,
        judge(claims, ended),
        run_charts(ended, ranked, metric),
    )
