"""A study's results are all of the same data."""

import json
import sys
from pathlib import Path
from typing import Any

from nonlinlab.config import Config, require_trusted
from nonlinlab.config.identity import BATCHING_KEYS, SPLIT_KEYS, is_own_reader
from nonlinlab.errors import UserError
from nonlinlab.runs import RunFolder, Summary
from nonlinlab.runs.status import NOT_TAKEN, what_was_read

_ADVICE = "Restore the data, or start a new study in another output_dir."


class SameData:
    """Watches the runs of a study as they end, and says what the first on each data set read."""

    def __init__(self) -> None:
        self.first: dict[tuple[str, str], tuple[str, Path]] = {}
        self.described: set[str] = set()

    def check(self, config: Config, summary: Summary, path: Path) -> None:
        section = config["data"]
        ignored: dict[str, tuple[str, ...]] = {"data/fingerprint": BATCHING_KEYS}
        ignored |= {"data/contents": (*BATCHING_KEYS, *SPLIT_KEYS)} if is_own_reader(section) else {}
        for key in ignored.keys() & summary.keys():
            value, other = self.first.setdefault((key, _without(section, ignored[key])), (summary[key], path))
            if value != summary[key]:
                raise UserError(
                    f"The data changed between the runs {other} and {path}. Restore it and delete the later of the "
                    "two, or start a new study in another output_dir."
                )
        of_data = {key: line for key, line in summary.items() if key != NOT_TAKEN}
        if config["dataset"] not in self.described and (lines := what_was_read(of_data)):
            self.described.add(config["dataset"])
            print(f"{config['dataset']}, as read by {path.name}:\n{lines}", file=sys.stderr)
        if NOT_TAKEN in summary and (title := f"{config['name']} on {config['dataset']}") not in self.described:
            self.described.add(title)
            print(f"{title}:\n{what_was_read({NOT_TAKEN: summary[NOT_TAKEN]})}", file=sys.stderr)


def require_current_data(plan: dict[str, Any], folder: Path) -> None:
    """Refuse to go on with results of other data than the files hold now. A plan of format 1 is brought up to date."""
    checked = set()
    for run in (RunFolder(path.parent) for path in sorted(folder.glob("runs/*/summary.json"))):
        summary = run.summary()
        config = run.config() if "data/fingerprint" in summary else None
        if config is None or (summary["data/generated"] and config["data"]["_target_"].startswith("nonlinlab.")):
            continue
        section, stored = config["data"], summary["data/fingerprint"]
        # Without the data nothing more can be trained, and the results that there are agree with each other.
        is_gone = section.get("path") is not None and not Path(section["path"]).exists()
        if is_gone or (key := (_without(section, BATCHING_KEYS), stored)) in checked:
            continue
        require_trusted(section, also=plan)
        if summary["format_version"] == 1:
            if not run.last_path.exists():
                continue
            section = _upgraded(plan, run, config)
        if section is None or current_fingerprint(config | {"data": section}) != stored:
            raise UserError(f"The data or its split has changed since the run {run.path}. {_ADVICE}")
        checked.add(key)


def current_fingerprint(config: Config) -> str:
    from nonlinlab.data import Dataset  # only a study that goes on waits for torch here
    from nonlinlab.data.reading import names_in, read_source, split_data

    section = config["data"]
    source = read_source(section, names_in(section) if config.get("init_from") else None)
    if isinstance(source, Dataset):
        return source.fingerprint(split_data(source, section))
    from nonlinlab.data.foreign_module import ForeignData

    return ForeignData(source, section["seed"]).record.fingerprint


def _upgraded(plan: dict[str, Any], run: RunFolder, config: Config) -> Config | None:
    """The run's data section in today's options, which the runs still to come get too."""
    from nonlinlab.data import Spec
    from nonlinlab.inference.checkpoint import read_checkpoint
    from nonlinlab.inference.format1 import as_it_was_read

    checkpoint = read_checkpoint(run.last_path)
    section = as_it_was_read(config["data"], Spec(**checkpoint["spec"]), checkpoint["fingerprint"])
    changes = {key: value for key, value in (section or {}).items() if config["data"].get(key, ...) != value}
    planned = [plan["config"]] if "config" in plan else [c for entry in plan["entries"] for c in entry["candidates"]]
    for other in planned:
        if other["dataset"] == config["dataset"]:
            other["data"] = other["data"] | changes
    return section


def _without(section: Config, keys: tuple[str, ...]) -> str:
    return json.dumps({key: value for key, value in section.items() if key not in keys}, sort_keys=True)
