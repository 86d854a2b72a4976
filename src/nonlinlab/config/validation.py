"""The checks that need no torch, so that most mistakes are answered at once."""

import copy
import math
from pathlib import Path
from typing import Any

from nonlinlab.config.identity import FILE_KEYS
from nonlinlab.config.plain import Config, flatten
from nonlinlab.errors import UserError

# Each key's least value, and whether it may be null.
_WHOLE_NUMBERS = {
    "seed": (0, False),
    "threads": (1, True),
    "patience": (1, True),
    "parameter_budget": (1, True),
    "stability.every": (1, True),
    "stability.probe_size": (1, False),
    "data.seed": (0, False),
    "data.batch_size": (1, False),
    "data.fold": (0, False),
    "data.folds": (2, True),
    "model.hidden_channels": (1, False),
    "model.num_layers": (1, False),
    "trainer.max_epochs": (1, False),
}
_NUMBERS = ("checkpoint_seconds", "optimizer.lr", "optimizer.weight_decay", "model.dropout")
_FLAGS = (
    "test", "data.standardise", "data.resplit", "logger.log_model", "model.bias", "model.residual", "model.augment",
    "model.match_parameters",
)  # fmt: skip
_PRECISIONS = ("32", "32-true", "64", "64-true", "bf16-mixed", "16-mixed")
_OWN_TRAINER_KEYS = ("logger", "enable_checkpointing", "use_distributed_sampler", "inference_mode", "plugins")


def require_whole_number(key: str, value: Any, least: int) -> None:
    if type(value) is not int or value < least:
        raise UserError(f"{key} must be a whole number of at least {least}, not {value!r}.")


def validate(given: Config) -> Config:
    """One run's config as it is stored: checked, with absolute paths and its labels filled in."""
    config = copy.deepcopy({key: value for key, value in given.items() if key not in ("compare", "sweep")})
    flat, choices = flatten(config), config["choices"]
    takes, holds = config["model"].get("kind"), config["data"].get("kind")
    if takes and holds and takes != holds:
        raise UserError(f"model={choices['model']} takes {takes}, but data={choices['data']} holds {holds}.")
    for key, value in flat.items():
        _check_value(key, value)
    if str(config["trainer"].get("precision", 32)) not in _PRECISIONS:
        raise UserError(f"trainer.precision must be one of {', '.join(_PRECISIONS[1::2])} or bf16-mixed.")
    if own := [key for key in _OWN_TRAINER_KEYS if key in config["trainer"]]:
        raise UserError(f"trainer.{own[0]} is set by nonlinlab, and cannot be changed.")
    if not str(config["monitor"]).startswith("val/"):
        raise UserError(f"monitor must be a validation score such as val/loss, not {config['monitor']}.")
    config["data"] = checked_data(config["data"])
    config |= {key: str(config[key] or label) for key, label in default_labels(config).items()}
    return config | {"output_dir": None, "resume": None, "trust": False}


def default_labels(config: Config) -> dict[str, str]:
    path, choices = config["data"].get("path"), config["choices"]
    return {"name": choices["model"], "dataset": Path(path).stem if path else choices["data"]}


def _check_value(key: str, value: Any) -> None:
    if value == "???":
        raise UserError(f"{key} is required.")
    if key in _WHOLE_NUMBERS and not (value is None and _WHOLE_NUMBERS[key][1]):
        require_whole_number(key, value, _WHOLE_NUMBERS[key][0])
    if key in _FLAGS and value not in (True, False, None):
        raise UserError(f"{key} must be true or false, not {value!r}.")
    if key in _NUMBERS and not (type(value) in (int, float) and 0 <= value < math.inf):
        raise UserError(f"{key} must be a number of at least 0, not {value!r}.")


def checked_data(section: Config) -> Config:
    """The data section with absolute paths, so that a run resumes from any directory."""
    data = dict(section)
    for key, value in flatten(data, "data.").items():
        _check_value(key, value)
    if isinstance(data.get("unlabelled"), list):  # a config with a NaN would never equal itself
        data["unlabelled"] = ["NA" if isinstance(v, float) and math.isnan(v) else v for v in data["unlabelled"]]
    if "path" in data and data["path"] in (None, "???") and data.get("dataset") is None:
        raise UserError("data.path is required: the file or folder that holds the data.")
    for key in FILE_KEYS:
        if data.get(key) is None or (key == "split" and data[key] in ("auto", "random", "ordered")):
            continue
        path = Path(str(data[key])).expanduser()
        if not path.exists():
            others = " It may also be auto, random or ordered." if key == "split" else ""
            raise UserError(f"data.{key}: {path} does not exist.{others}")
        data[key] = str(path.absolute())
    return data
