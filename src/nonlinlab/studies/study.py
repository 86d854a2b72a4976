"""A study's folder: its plan is written first, so that a killed study can go on."""

import difflib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nonlinlab.config import Config, require_trusted
from nonlinlab.config.composition import keys_of
from nonlinlab.errors import UserError
from nonlinlab.files.shelf import SHELF, fresh_shelf, using_shelf
from nonlinlab.runs import Summary
from nonlinlab.runs.files import exclusive
from nonlinlab.runs.folder import STUDY_FILE, read_record, write_record
from nonlinlab.studies.pruning import MEDIANS_FILE
from nonlinlab.studies.same_data import require_current_data
from nonlinlab.studies.shares import JOBS_FOLDER
from nonlinlab.training import signals

Plan = dict[str, Any]
_PRESENTATION = ("command", "metric", "claims", "launcher", "searches")  # no run depends on these


def with_defaults(defaults: Config, given: Config, kind: str) -> Config:
    for key in given.keys() - defaults.keys():
        close = difflib.get_close_matches(key, list(defaults), 1, cutoff=0)
        raise UserError(f"There is no key {kind}.{key}. Did you mean {close[0]}?")
    return defaults | given


def require_not_given(overrides: Sequence[str], kind: str, *keys: str) -> None:
    if own := keys_of(overrides).intersection(keys):
        raise UserError(f"A {kind} sets {min(own)} for each of its runs itself. Leave it out.")


def stored_plan(folder: Path, kind: str, trust: bool) -> Plan:
    plan = read_record(folder / STUDY_FILE) if (folder / STUDY_FILE).exists() else {}
    if plan.get("kind") != kind:
        raise UserError(f"{folder} holds nothing for `nonlinlab {kind}` to resume.")
    if not trust:
        require_trusted(plan)
    return plan


@contextmanager
def opened(folder: Path, plan: Plan, resume: bool) -> Iterator[None]:
    """Hold the folder for this study. The same command in the same folder goes on; another is refused."""
    with signals.deferred(), exclusive(folder):
        contents = {path.name for path in folder.iterdir()} - {".lock", f".{STUDY_FILE}.partial", JOBS_FOLDER, SHELF}
        if contents and not resume:
            stored = read_record(folder / STUDY_FILE) if STUDY_FILE in contents else {}
            if any(stored.get(key) != value for key, value in plan.items() if key not in _PRESENTATION):
                raise UserError(f"{folder} holds other work. Choose another output_dir, or add resume={folder}.")
        try:
            with fresh_shelf(folder), using_shelf(folder):
                require_current_data(plan, folder)
                write_record(folder / STUDY_FILE, plan)
                yield
        except UserError:
            if not contents and not any(folder.glob("runs/*/checkpoints")):  # let the corrected command start afresh
                shutil.rmtree(folder / "runs", ignore_errors=True)
                for name in (STUDY_FILE, "optuna.db", MEDIANS_FILE):
                    (folder / name).unlink(missing_ok=True)
            raise


def require_logged(metric: str, summary: Summary, sections: tuple[str, ...]) -> None:
    """Catch a misspelt metric at the first finished run, not after the last."""
    if summary["status"] == "finished" and not summary.get("pruned") and metric not in summary:
        known = ", ".join(key for key in summary if key.startswith(sections))
        raise UserError(
            f"{summary['name']} logs no {metric}. " + (f"Choose from: {known}." if known else "No validation ran.")
        )


def replicate(config: Config, folder: Path, **changes: Any) -> Config:
    return config | {"group": config["group"] or folder.name} | changes
