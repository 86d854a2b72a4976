"""From a config to a model."""

import torch
from torch import nn

from nonlinlab.config import Config, instantiate
from nonlinlab.data import Batch, Spec
from nonlinlab.data.limits import require_memory
from nonlinlab.errors import UserError
from nonlinlab.nn.sizing import count_parameters, width_for
from nonlinlab.nn.wrappers import Scaled
from nonlinlab.tasks import task_for

_SCALING = ("constants", "input_shift", "input_scale", "output_shift", "output_scale")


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
