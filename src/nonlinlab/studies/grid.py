"""A Hydra grid, in which each job has its own folder and W&B run, and no job's end stops the others."""

import sys
import traceback
from functools import partial
from pathlib import Path
from typing import Any

from nonlinlab.config import Composer, Config, validate
from nonlinlab.config.composition import key_of, keys_of, parse
from nonlinlab.config.ignored import refuse_ignored, variations
from nonlinlab.errors import UserError
from nonlinlab.runs import RunFolder, Summary
from nonlinlab.runs.files import slug
from nonlinlab.runs.folder import STUDY_FILE, write_record
from nonlinlab.runs.status import exit_code, run_title
from nonlinlab.training import devices, launch

_REPLICATES = ("seed", "data.seed", "data.fold")


def run_grid(composer: Composer, overrides: list[str], folder: Path, command: str) -> list[Summary]:
    if any(path.name != "multirun.yaml" for path in folder.glob("*")):
        raise UserError(f"{folder} is not empty. Choose another output_dir.")
    sweeps = [override for override in parse(overrides) if override.is_sweep_override()]
    varied = {sweep.key_or_group: list(sweep.sweep_iterator()) if sweep.is_discrete_sweep() else [] for sweep in sweeps}
    composer.multirun(overrides, folder, partial(_job, folder, varied))
    write_record(folder / STUDY_FILE, {"kind": "grid", "command": command})
    runs = sorted(folder.glob("*/summary.json"), key=lambda path: int(path.parent.name.split("-")[0]))
    return [RunFolder(path.parent).summary() for path in runs]


def _job(grid: Path, varied: dict[str, list[Any]], composed: Config, number: int, overrides: list[str]) -> None:
    # What varies goes into the labels, so that a report compares models on like data and pools only replicates.
    own = [word.lstrip("+") for word in overrides if key_of(word) in varied and key_of(word) not in _REPLICATES]
    stems = [Path(str(path)).stem for path in varied.get("data.path", ())]
    named = ("data.path",) if len(set(stems)) == len(stems) else ()  # the data's label is its file's name already
    of_data = [word.removeprefix("data.") for word in own if word.startswith("data.") and key_of(word) not in named]
    of_model = [
        word.removeprefix("model.") for word in own if key_of(word).split(".")[0] != "data" and key_of(word) != "model"
    ]
    name = ",".join([str(composed["name"] or composed["choices"]["model"]), *of_model])
    config = composed | {"name": name, "group": composed["group"] or grid.name}
    folder = RunFolder(grid / f"{number}-{slug(run_title(config))}")
    print(f"Job {number}: {run_title(config)} {' '.join(of_data)}", file=sys.stderr)
    try:
        checked = validate(config)
        config = checked.plain()
        refuse_ignored(config, keys_of(overrides), variations(config, varied))
        devices.require_one_process_each(checked.trainer)
        config["dataset"] = ",".join([config["dataset"], *of_data])
        checked = checked.model_copy(update={"dataset": config["dataset"]})
        # A scheduler that requeues a job runs it again, in the folder that it left.
        summary = launch.train(checked, folder, resume=folder.config_path.exists())
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        launch.record_failure(folder, config, error)
    except Exception:
        traceback.print_exc()
    else:
        if summary and summary["status"] == "interrupted":
            sys.exit(exit_code(summary))
