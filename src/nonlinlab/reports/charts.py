"""What each figure shows, apart from how it is drawn."""

import json
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nonlinlab.runs import RunFolder

STABILITY = {
    "stability/loss_roughness": "Roughness",
    "stability/loss_spikes": "Spikes",
    "stability/epochs_to_converge": "Epochs to converge",
    "stability/generalisation_gap": "Generalisation gap",
    "stability/grad_norm_max": "Largest gradient",
    "stability/input_gain": "Input gain",
    "stability/symmetry_error": "Symmetry error",
}
MOST_VARIANTS = 10  # in one figure: the best ones
_MOST_POINTS = 400


@dataclass(frozen=True)
class Series:
    name: str
    colour: int
    x: list[Any]
    y: list[float]
    band: tuple[list[float], list[float]] | None = None
    style: str = "line"  # or dashes; or points and bars, which may have names along y


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    series: list[Series] = field(default_factory=list)
    horizontal: bool = False  # x holds names, drawn down the side
    is_linear: bool = False

    @property
    def decades(self) -> float:
        """How many powers of ten the values span, if they suit a logarithmic axis. Past one, they get it."""
        values = [value for series in self.series for value in series.y if math.isfinite(value)]
        suits = values and min(values) > 0 and self.series[0].style != "bars" and not self.is_linear
        return math.log10(max(values) / min(values)) if suits else 0.0


def run_charts(runs: pd.DataFrame, ranked: list[str], metric: str) -> dict[str, list[Chart]]:
    """A data set's figures, under their headings."""
    shown = set(ranked[:MOST_VARIANTS])
    names = [name for name in runs["name"].unique() if name in shown]  # in a fixed order, for fixed colours
    groups = {name: runs[runs["name"] == name] for name in names}
    histories = {
        name: pd.DataFrame([row for path in group["path"] for row in RunFolder(path).metrics()])
        for name, group in groups.items()
    }

    def curves(title: str, key: str) -> Chart:
        series = [_band(name, i, history, key) for i, (name, history) in enumerate(histories.items()) if key in history]
        return Chart(title, "Epoch", key, series)

    def spread(title: str, key: str) -> Chart:
        values = {name: group[key].dropna().tolist() for name, group in groups.items()} if key in runs else {}
        series = [
            Series(name, i, [name] * len(y), y, style="points") for i, (name, y) in enumerate(values.items()) if y
        ]
        return Chart(title, "", key, series, horizontal=True)

    score = f"val/{metric.rpartition('/')[2]}"
    charts = {
        "Beside the classical methods": _against_references(groups),
        "Learning curves": [
            curves("Training loss", "train/loss"),
            curves("Validation loss", "val/loss"),
            *([curves("Validation score", score)] if score != "val/loss" else []),
            spread("Every run", metric),
        ],
        "Stability": [
            curves("Gradient norm", "stability/grad_norm_mean"),
            *(spread(t, k) for k, t in STABILITY.items()),
        ],
        "Singular values": [
            curves("Effective rank", "stability/effective_rank"),
            curves("Smallest relative gap", "stability/min_relative_gap"),
            curves("Sign flips", "stability/sign_flip_rate"),
            *(_spectrum(name, history) for name, history in histories.items()),
        ],
        "Projector": [
            curves("The edges' share of the leverage", "stability/edge_share"),
            curves("Largest inflation", "stability/max_inflation"),
        ],
        "Activations": [
            curves("Closed gates", "stability/closed_share"),
            curves("κ of the first layer", "gates/layer0/kappa"),
            *(_shapes(name, group["path"].tolist()) for name, group in groups.items()),
        ],
    }
    return {heading: [chart for chart in group if chart.series] for heading, group in charts.items()}


def _against_references(groups: dict[str, pd.DataFrame]) -> list[Chart]:
    """The curve that the task has stored with each run, as the mean over a model's runs."""
    files = ((name, RunFolder(path).curve_path) for name, group in groups.items() for path in group["path"])
    curves = [(name, json.loads(file.read_bytes())) for name, file in files if file.exists()]
    rows = [
        (method != "model", name if method == "model" else method, *point)
        for name, curve in curves
        for method, values in curve["y"].items()
        for point in zip(curve["x"], values, strict=True)
    ]
    table, series = pd.DataFrame(rows, columns=["is_reference", "name", "x", "y"]), list[Series]()
    for (is_reference, name), points in table.sort_values("is_reference", kind="stable").groupby(
        ["is_reference", "name"], sort=False
    ):
        means, style = points.groupby("x")["y"].mean(), "dashes" if is_reference else "line"
        series.append(Series(name, len(series), means.index.tolist(), means.tolist(), style=style))
    return [Chart(curve["title"], curve["axis"], curve["unit"], series, is_linear=True) for _, curve in curves[:1]]


def _band(name: str, colour: int, history: pd.DataFrame, key: str) -> Series:
    """The median over runs, inside their middle half."""
    values = history[key].where(np.isfinite(history[key]))
    quartiles = values.groupby(history["epoch"]).quantile([0.25, 0.5, 0.75]).unstack().dropna()
    quartiles = quartiles.iloc[:: max(1, len(quartiles) // _MOST_POINTS)]
    low, median, high = (quartiles[q].tolist() for q in quartiles)
    return Series(name, colour, quartiles.index.tolist(), median, (low, high))


def _spectrum(name: str, history: pd.DataFrame) -> Chart:
    keys = [key for key in history if re.fullmatch(r"spectrum/layer\d+/sigma\d", key)]
    last = [key for key in keys if key.startswith(keys[-1][:-1])]
    return Chart(
        f"{name}, last layer", "Epoch", "σ", [_band(f"σ{key[-1]}", i, history, key) for i, key in enumerate(last)]
    )


def _shapes(name: str, paths: list[Path]) -> Chart:
    files = (RunFolder(path).shapes_path for path in paths)
    layers: list[Any] = next((json.loads(file.read_bytes()) for file in files if file.exists()), [])
    series = [Series(f"layer {i}", i, layer["x"], layer["gain"]) for i, layer in enumerate(layers)]
    return Chart(f"{name}, learned gain in its first run", layers[0]["axis"] if layers else "", "gain", series)


def sweep_charts(folder: Path, objective: str, maximise: bool) -> list[Chart]:
    if not (folder / "trials.csv").exists():
        return []
    trials = pd.read_csv(folder / "trials.csv").dropna(subset="value")
    numbers, best = trials["trial"].tolist(), trials["value"].cummax() if maximise else trials["value"].cummin()
    history = [
        Series("trial", 0, numbers, trials["value"].tolist(), style="points"),
        Series("best so far", 1, numbers, best.tolist()),
    ]
    charts = [Chart("History", "Trial", objective, history)]
    if (folder / "importance.json").exists():
        shares = json.loads((folder / "importance.json").read_bytes())
        bars = Series("importance", 0, list(shares), list(shares.values()), style="bars")
        charts.append(Chart("Importance", "", "share", [bars], horizontal=True))
    return charts
