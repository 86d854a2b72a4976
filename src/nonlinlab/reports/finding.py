"""The runs under a folder, with labels that only replicates share."""

import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from nonlinlab.errors import UserError, listed
from nonlinlab.reports.grouping import Run, relabel
from nonlinlab.runs import RunFolder
from nonlinlab.runs.folder import STUDY_FILE, read_record
from nonlinlab.runs.status import failure


def runs_in(folder: Path) -> list[Run]:
    found = list(_runs(folder))
    relabel([run for run in found if not run.summary["tuning"]])
    return found


def replicates_of(study: Path, model: str | None, dataset: str | None) -> list[Path]:
    """The finished runs of one model on one data set. Where the study has only one of either, it needs no naming."""
    runs = [run.summary for run in runs_in(study) if not run.summary["tuning"]]
    if not runs:
        raise UserError(f"{study} has no final runs yet.")
    for key, option, wanted in (("dataset", "dataset", dataset), ("name", "model", model)):
        names = list(dict.fromkeys(run[key] for run in runs))
        if wanted not in names and (wanted or len(names) > 1):
            raise UserError(f"Choose among the runs of {study} with {option}=NAME, one of: {listed(names, 30)}.")
        runs = [run for run in runs if wanted in (None, run[key])]
    others = listed(f"{run['path'].name} ({run['status']})" for run in runs if run["status"] != "finished")
    finished = [run["path"] for run in runs if run["status"] == "finished"]
    if not finished:
        raise UserError(f"No run of {runs[0]['name']} has finished: {others}.")
    if len(finished) < len(runs):
        print(f"Warning: runs that did not finish are left out: {others}.", file=sys.stderr)
    return finished


def _runs(folder: Path) -> Iterator[Run]:
    @cache
    def plan_in(study: Path) -> dict[str, Any]:
        return read_record(study / STUDY_FILE) if (study / STUDY_FILE).exists() else {}

    for root, subfolders, files in os.walk(folder):
        subfolders.sort(key=lambda name: (len(name.split("-")[0]), name))
        if "summary.json" in files and "config.yaml" in files:
            subfolders.clear()
            path = Path(root)
            try:
                yield _run(RunFolder(path), {} if path == folder else plan_in(path.parent.parent))
            except UserError as error:  # one damaged run must not hide the others
                labels = {"name": path.name, "dataset": "unreadable", "tuning": False, "path": path}
                yield Run(failure(error) | labels, {}, [{}])


def _run(folder: RunFolder, plan: dict[str, Any]) -> Run:
    """`plan` is that of the study whose folder holds the run, if any."""
    summary, number = folder.summary() | {"path": folder.path}, folder.path.name.split("-")[0]
    summary["tuning"] = summary["tuning"] and plan.get("kind") in ("compare", "sweep")
    config = folder.config()
    data, candidates = config.get("data", {}), [config]
    if plan.get("kind") == "compare" and number.isdigit() and int(number) < len(plan["entries"]):
        candidates = plan["entries"][int(number)]["candidates"]
    # A plan has one spelling of the data's options for all its runs, also for those of an earlier format.
    planned = plan.get("config", candidates[0]).get("data", {})
    return Run(summary, planned | {key: data[key] for key in ("seed", "fold") if key in data}, candidates)
