"""From a config to a model."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from nonlinlab.config import Config, instantiate
from nonlinlab.config.instantiation import parameters_of
from nonlinlab.config.schema import ModelConfig
from nonlinlab.data import Batch, Spec
from nonlinlab.data.batch import outputs_of
from nonlinlab.data.limits import require_memory
from nonlinlab.errors import UserError, listed
from nonlinlab.nn import AnyGraphNetwork
from nonlinlab.nn.atomistic.force_field import ForceField
from nonlinlab.nn.atomistic.surroundings import Surroundings
from nonlinlab.nn.graph.edge_list_layer import EDGE_WIDTHS
from nonlinlab.nn.sizing import count_parameters, width_for
from nonlinlab.nn.wrappers import Homogeneous, PowerLimit, Scaled, Standardisation
from nonlinlab.runs import Summary
from nonlinlab.runs.status import NOT_TAKEN


def build_model(config: ModelConfig, spec: Spec, double: bool = False) -> nn.Module:
    """The network, told what it needs to know about the data, inside its task's and the data's scaling."""
    require_memory(100.0 * config.hidden_channels**2 * config.num_layers, "This model")
    section = {key: value for key, value in config.plain().items() if key != "kind"}
    per_node = spec.domain == "nodes"
    is_foreign = spec.domain in ("graphs", "nodes") and not builds_graph_network(section)
    pools_here = is_foreign and "pooling" in section and "pooling" not in parameters_of(section, "model")
    pooling = {"pooling": section.pop("pooling")} if pools_here else {}
    widths = {name: len(encoding["input_scale"]) for name, encoding in spec.further.items()}
    of_further = dict.fromkeys(EDGE_WIDTHS, widths["edge_attr"]) if "edge_attr" in widths else {}
    of_further |= {"graph_channels": widths["graph_attr"]} if "graph_attr" in widths else {}
    of_further |= {"scalar_channels": widths["scalars"]} if "scalars" in widths else {}
    of_kind: dict[str | None, Config] = {
        "molecules": {"num_species": len(spec.species), "neighbours": spec.neighbours},
        "sets": {"free_phases": spec.target == "precoders"},
    }
    network = instantiate(
        section,
        "model",
        in_channels=spec.in_channels,
        out_channels=None if spec.answers_each_vector else spec.out_channels,
        per_node=per_node,
        dimension=spec.dimension,
        field="complex" if spec.is_complex else "real",
        invariant_output=spec.target not in ("vectors", "precoders"),
        **of_kind.get(config.kind, {}),
        **of_further,
    )
    if not isinstance(network, nn.Module):
        raise UserError(f"model._target_ must give a torch module, not a {type(network).__name__}.")
    if is_foreign:
        with fitting():
            network = AnyGraphNetwork(network, per_node, **pooling)
    model = _force_field(network, config, spec) if spec.target == "forces" else _scaled(network, spec)
    model.spec = spec  # type: ignore[assignment]
    return model.double() if double else model


def _force_field(network: nn.Module, config: ModelConfig, spec: Spec) -> nn.Module:
    network = network if config.kind == "molecules" else Surroundings(network, len(spec.species))
    return ForceField(network, spec.species, spec.output_scale[0], spec.reference_energies, spec.isolated)


def _scaled(network: nn.Module, spec: Spec) -> nn.Module:
    takes = getattr(network, "takes", inspect.signature(network.forward).parameters.__contains__)
    if spec.target == "precoders":
        network = PowerLimit(network, spec.is_set, spec.noise_power)
        spec = spec.without_input_scaling() if spec.is_set else spec
    elif spec.homogeneous:
        network = Homogeneous(network)
    inputs = {
        name: Standardisation(encoding["input_shift"], encoding["input_scale"], encoding["constants"])
        for name, encoding in spec.encodings.items()
    }
    unused = [name for name in spec.further if not takes(name)]
    return Scaled(network, inputs, spec.output_shift, spec.output_scale, unused)


def unused_features(model: nn.Module) -> Summary:
    """A line for the summary, if the data has features of a kind that the model cannot use."""
    scaled: Any = model
    encodings = [scaled.spec.further[name] for name in scaled.unused]
    names = [name for encoding in encodings for name in (*encoding["numeric"], *encoding["categories"])]
    kinds = " or ".join(name.removesuffix("_attr").removesuffix("s") for name in scaled.unused)
    return {NOT_TAKEN: f"this model cannot use {kinds} features, so it gets none of {listed(names)}"} if names else {}


def builds_graph_network(section: Config) -> bool:
    return section["_target_"] == "nonlinlab.nn.GraphNetwork"


def with_budgeted_width(config: ModelConfig, spec: Spec, budget: int | None) -> Config:
    """The section with the width that comes nearest to `budget` parameters, if that is set."""

    def count_at(width: int) -> int:
        return count_parameters(build_model(config.model_copy(update={"hidden_channels": width}), spec))

    return config.plain() | ({} if budget is None else {"hidden_channels": width_for(budget, count_at)})


def require_fit(model: nn.Module, batch: Batch) -> dict[str, Tensor]:
    """Try the model on a batch, so that a mismatch is a message before any work."""
    with fitting(), torch.no_grad():
        return outputs_of(model.eval(), batch)


@contextmanager
def fitting() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise UserError(f"The model does not fit the data: {error}") from None
