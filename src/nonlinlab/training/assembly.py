"""From a config to data and a model."""

import json
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import torch
from torch import nn

from nonlinlab.config import Config, instantiate
from nonlinlab.data import Batch, Dataset, Spec, Split
from nonlinlab.data.limits import require_memory
from nonlinlab.data.splits import choose_split
from nonlinlab.errors import UserError
from nonlinlab.nn.sizing import count_parameters, width_for
from nonlinlab.nn.wrappers import Scaled
from nonlinlab.tasks import task_for

_SPLIT_KEYS = ("split", "fractions", "folds", "fold", "seed")
_SCALING = ("input_shift", "input_scale", "output_shift", "output_scale")


def read_data(section: Config) -> Dataset:
    source = {
        key: value for key, value in section.items() if key not in (*_SPLIT_KEYS, "kind", "batch_size", "standardise")
    }
    if source.get("path") is None:
        return _checked(instantiate(source, "data", seed=section["seed"], fold=section["fold"]))
    paths = [Path(source[key]) for key in ("path", "test_path") if source.get(key)]
    stamps = tuple(
        file.stat().st_mtime_ns
        for path in paths
        for file in (path, *path.glob("*"), *path.glob("raw/*"))
        if file.exists()
    )
    return _read_files(json.dumps(source), stamps)


@lru_cache(maxsize=1)
def _read_files(source: str, stamps: tuple[int, ...]) -> Dataset:
    """A worker's trials mostly share their files."""
    return _checked(instantiate(json.loads(source), "data"))


def _checked(data: object) -> Dataset:
    if not isinstance(data, Dataset):
        raise UserError(
            f"data._target_ must give a nonlinlab.data.Dataset, not a {type(data).__name__}. "
            "A PyG data set goes in data.dataset."
        )
    return data


def split_data(data: Dataset, section: Config) -> Split:
    return choose_split(data, **{key: section[key] for key in _SPLIT_KEYS if key in section})


def describe_data(data: Dataset, split: Split, section: Config) -> Spec:
    spec = data.describe(split.train)
    return spec if section.get("standardise", True) else replace(spec, input_shift=[0.0], input_scale=[1.0])


def build_model(config: Config, spec: Spec) -> nn.Module:
    """The network, told what it needs to know about the data, inside its task's and the data's scaling."""
    section = {key: value for key, value in config["model"].items() if key != "kind"}
    require_memory(100.0 * section.get("hidden_channels", 0) ** 2 * section.get("num_layers", 1), "This model")
    network = instantiate(
        section,
        "model",
        in_channels=spec.in_channels,
        out_channels=spec.out_channels,
        per_node=spec.domain == "nodes",
        dimension=spec.dimension,
        field="complex" if spec.is_complex else "real",
        invariant_output=spec.target not in ("vectors", "precoders"),
    )
    model = Scaled(task_for(spec).complete(network), **{name: getattr(spec, name) for name in _SCALING})
    model.spec = spec  # type: ignore[assignment]
    return model.double() if str(config["trainer"].get("precision")).startswith("64") else model


def with_budgeted_width(config: Config, spec: Spec) -> Config:
    """The config with the width that `parameter_budget` asks for, if it is set."""
    if config["parameter_budget"] is None:
        return config

    def at(width: int) -> Config:
        return config | {"model": config["model"] | {"hidden_channels": width}}

    return at(width_for(config["parameter_budget"], lambda width: count_parameters(build_model(at(width), spec))))


def require_fit(model: nn.Module, batch: Batch) -> None:
    """Try the model on a batch, so that a mismatch is a message before any work."""
    try:
        with torch.no_grad():
            batch.through(model.eval())
    except (TypeError, ValueError) as error:
        raise UserError(f"The model does not fit the data: {error}") from None
