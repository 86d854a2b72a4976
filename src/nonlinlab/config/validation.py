"""The door: from a composed config to a typed one. Most mistakes are answered here, without waiting for torch."""

import copy
import math
from pathlib import Path
from typing import Any

from nonlinlab.config.amendment import with_current_keys, with_current_sections
from nonlinlab.config.identity import BEAMFORMING, FILE_KEYS, LOSS, SPLIT_METHODS
from nonlinlab.config.instantiation import instantiate
from nonlinlab.config.plain import Config, flatten
from nonlinlab.config.schema import DataConfig, OwnModelConfig, RunConfig, TaskConfig, typed
from nonlinlab.errors import UserError

_OWN_TRAINER_KEYS = ("logger", "enable_checkpointing", "use_distributed_sampler", "inference_mode", "plugins")
_ALSO_TAKES = {"vectors": "molecules", "sets": "vectors"}
_ANY_CLASSES = 100  # a metric's direction does not depend on their number


def require_whole_number(key: str, value: Any, least: int) -> None:
    if type(value) is not int or value < least:
        raise UserError(f"{key} must be a whole number of at least {least}, not {value!r}.")


def validate(given: Config) -> RunConfig:
    """One run's config: checked, with absolute paths, and with its labels and its scores' directions filled in."""
    config = copy.deepcopy({key: value for key, value in given.items() if key not in ("compare", "sweep")})
    takes, holds, choices = config["model"].get("kind"), config["data"].get("kind"), config["choices"]
    if takes and holds and holds not in (takes, _ALSO_TAKES.get(takes)):
        raise UserError(f"model={choices['model']} takes {takes}, but data={choices['data']} holds {holds}.")
    _require_given(config)
    if own := [key for key in _OWN_TRAINER_KEYS if key in config["trainer"]]:
        raise UserError(f"trainer.{own[0]} is set by nonlinlab, and cannot be changed.")
    _monitor_if_needed(config)
    config["data"] = _with_absolute_paths(config["data"])
    if config.get("init_from") is not None:
        config["init_from"] = str(Path(str(config["init_from"])).expanduser().absolute())
    config |= {key: config[key] or label for key, label in default_labels(config).items()}
    if all(str(code).startswith("nonlinlab.") for key, code in flatten(config["model"]).items() if "_target_" in key):
        config["model"] = typed(OwnModelConfig, config["model"], "model").plain()
    checked = typed(RunConfig, with_current_sections(config) | {"output_dir": None, "resume": None, "trust": False})
    return checked.with_section("task", checked.task.plain() | {"directions": _directions(checked.task)})


def from_stored(config: Config) -> RunConfig:
    """A config that has been through `validate`, in this release or an earlier one."""
    current = copy.deepcopy(with_current_sections(config))
    # Format 1 took any text for true.
    for section, key in ((current, "test"), (current["data"], "standardise"), (current["logger"], "log_model")):
        section.update({key: bool(section[key])} if key in section else {})
    return typed(RunConfig, current)


def checked_data(section: Config) -> DataConfig:
    """A data section by itself."""
    _require_given({"data": section})
    return typed(DataConfig, with_current_keys(_with_absolute_paths(section)), "data")


def default_labels(config: Config) -> dict[str, str]:
    path, choices = config["data"].get("path"), config["choices"]
    return {"name": choices["model"], "dataset": Path(path).stem if path else choices["data"]}


def _monitor_if_needed(config: Config) -> None:
    """Stopping early, or keeping the best few, asks for a best epoch also where the default is the last."""
    shipped = [(config.get("callbacks") or {}).get(name) or {} for name in ("early_stopping", "model_checkpoint")]
    watchers = [section for section in shipped if section.get("monitor", "") is None]
    if config["monitor"] is None and (config["patience"] or watchers):
        for section in (config, *watchers):
            section["monitor"] = LOSS


def _require_given(config: Config) -> None:
    if missing := [key for key, value in flatten(config).items() if value == "???"]:
        raise UserError(f"{missing[0]} is required.")


def _directions(task: TaskConfig) -> dict[str, str]:
    """Those that the user states, and those that the user's metrics do. Reports read them here, and run no code."""
    directions: dict[str, str] = dict(task.directions)
    for name, output in {"": task, **task.outputs}.items():
        for score, recipe in output.metrics.items():
            if (key := f"{name}_{score}" if name else score) not in directions:
                metric = instantiate(
                    recipe.plain(), f"The metric {key}", num_classes=_ANY_CLASSES, num_labels=_ANY_CLASSES
                )
                if (higher := getattr(metric, "higher_is_better", None)) is not None:
                    directions[key] = "max" if higher else "min"
    return directions


def _with_absolute_paths(section: Config) -> Config:
    """So that a run resumes from any directory."""
    data = dict(section)
    if isinstance(data.get("unlabelled"), list):  # a config with a NaN would never equal itself
        data["unlabelled"] = ["NA" if isinstance(v, float) and math.isnan(v) else v for v in data["unlabelled"]]
    if "path" in data and data["path"] is None and data.get("dataset") is None and data["_target_"] != BEAMFORMING:
        raise UserError("data.path is required: the file or folder that holds the data.")
    for key in FILE_KEYS:
        if data.get(key) is None or (key == "split" and data[key] in SPLIT_METHODS):
            continue
        path = Path(str(data[key])).expanduser()
        if not path.exists():
            others = " It may also be auto, random, ordered or scaffold." if key == "split" else ""
            raise UserError(f"data.{key}: {path} does not exist.{others}")
        data[key] = str(path.absolute())
    return data
