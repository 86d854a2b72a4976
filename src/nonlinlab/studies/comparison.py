"""Run a comparison's plan: tune inside each fold on validation data, then score every seed."""

import math
from collections.abc import Iterator
from pathlib import Path

from nonlinlab.config import Config
from nonlinlab.config.identity import LOSS
from nonlinlab.errors import UserError
from nonlinlab.runs import Summary, higher_is_better
from nonlinlab.runs.files import slug
from nonlinlab.studies.runner import Runner
from nonlinlab.studies.study import Plan, replicate, require_logged
from nonlinlab.studies.trial import Result, Trial


def run_comparison(plan: Plan, folder: Path, workers: int | None) -> None:
    entries, seeds = plan["entries"], plan["seeds"]
    # Variants come innermost, so that a partial comparison is balanced, and a wrong variant shows at once.
    cells = sorted((fold, number) for number, entry in enumerate(entries) for fold in range(entry["folds"]))

    def trial(number: int, fold: int, seed: int, candidate: int, test: bool) -> Trial:
        config = entries[number]["candidates"][candidate]
        data = config["data"] | {"fold": fold} | ({"seed": seed} if plan["reseed_data"] else {})
        name = f"{number}-{slug(config['name'])}-fold{fold}-seed{seed}" + f"-candidate{candidate}" * (candidate > 0)
        return Trial(replicate(config, folder, seed=seed, data=data, test=test), folder / "runs" / name)

    # A new split for each seed needs its own choice: another split's validation samples may be its test samples.
    def tuning_seed(seed: int) -> int:
        return seed if plan["reseed_data"] else seeds[0]

    tuning = {
        (number, fold, seed): [trial(number, fold, seed, c, False) for c in range(len(entries[number]["candidates"]))]
        for seed in dict.fromkeys(map(tuning_seed, seeds))
        for fold, number in cells
        if len(entries[number]["candidates"]) > 1
    }
    with Runner(folder, entries[0]["candidates"][0]["trainer"], workers, plan["launcher"]) as runner:
        scores = {}
        for tried, summary in _run(runner, [one for trials in tuning.values() for one in trials], "Tuning"):
            require_logged(tried.config["monitor"] or LOSS, summary, ("val/",))
            scores[tried.path] = summary
        chosen = {
            cell: min(range(len(trials)), key=lambda c: _badness(trials[c].config, scores[trials[c].path]))
            for cell, trials in tuning.items()
        }
        # The winner's own run is not trained again: it is resumed at its end, and only then sees the test split.
        final = [
            trial(number, fold, seed, chosen.get((number, fold, tuning_seed(seed)), 0), True)
            for seed in seeds
            for fold, number in cells
        ]
        for _, summary in _run(runner, final, "Comparing"):
            if plan["metric"]:
                require_logged(plan["metric"], summary, ("test/", "val/", "stability/"))


def _run(runner: Runner, trials: list[Trial], label: str) -> Iterator[Result]:
    for trial, summary in runner.run(trials, len(trials), label) if trials else ():
        if summary.get("refused"):
            raise UserError(f"{trial.config['name']}: {summary['error']}")
        yield trial, summary


def _badness(config: Config, summary: Summary) -> tuple[bool, float]:
    key = config["monitor"] or LOSS
    score, maximise = summary.get(key), higher_is_better(key, config.get("task", {}).get("directions"))
    signed = math.inf if score is None else -score if maximise else score
    return summary["status"] != "finished", signed
