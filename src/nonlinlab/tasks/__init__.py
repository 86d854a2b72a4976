"""For each kind of problem: its outputs, with their losses, scores and classical references."""

from typing import Any

from torch import nn
from torchmetrics import Metric

from nonlinlab.config import instantiate
from nonlinlab.config.schema import OutputConfig, TaskConfig
from nonlinlab.data import Spec
from nonlinlab.data.batch import MAIN
from nonlinlab.errors import UserError
from nonlinlab.runs.keys import SCORES
from nonlinlab.tasks.atomistic import Energies, EnergiesPerAtom, Forces, Stress
from nonlinlab.tasks.beamforming import Precoders
from nonlinlab.tasks.classification import BinaryLabels, Classes
from nonlinlab.tasks.output import Output, SpecifiedOutput
from nonlinlab.tasks.ranking import MISSING
from nonlinlab.tasks.regression import Scalars, Vectors
from nonlinlab.tasks.task import Scores, Task

__all__ = ["Output", "Scores", "Task", "refuse_idle_settings", "task_for"]

_MAIN_OUTPUTS: dict[str, type[SpecifiedOutput]] = {
    "classes": Classes,
    "labels": BinaryLabels,
    "scalars": Scalars,
    "vectors": Vectors,
    "precoders": Precoders,
}
_BESIDE_FORCES = ("energy", "stress")
_LOSSES = {"mse": nn.MSELoss, "l1": nn.L1Loss, "huber": nn.HuberLoss}


def task_for(spec: Spec, config: TaskConfig | None = None) -> Task:
    config = config or TaskConfig()
    if taken := [name for name in (*config.metrics, *config.directions) if name in SCORES]:
        raise UserError(f"task: {taken[0]} is one of nonlinlab's own scores. Give yours another name.")
    further = dict(config.outputs)
    outputs = _atomistic_outputs(spec, config, further) if spec.target == "forces" else [_main_output(spec, config)]
    for name, output in further.items():
        if name == MAIN or output.loss is None:
            raise UserError(f"task.outputs.{name} needs a loss, and another name than {MAIN}, which is the main one's.")
        outputs.append(Output(name, **_options(output, f"task.outputs.{name}")))
    return Task(outputs)


def _main_output(spec: Spec, config: TaskConfig) -> Output:
    facts = {
        "classes": {"num_classes": spec.out_channels},
        "labels": {"num_labels": spec.out_channels, "ignore_index": MISSING},
    }
    if isinstance(config.loss, str) and spec.target in (*facts, "precoders"):
        raise UserError(f"task.loss={config.loss} is for regression, but this data has {spec.target}.")
    options = _options(config, "task", **facts.get(spec.target, {}))
    if config.loss == "mse":  # the usual one, which also takes complex numbers
        options["loss"] = None
    if config.class_weights is not None:
        if spec.target not in facts or config.loss:
            raise UserError(f"task.class_weights has no effect with {'task.loss' if config.loss else spec.target}.")
        options["class_weights"] = config.class_weights
    return _MAIN_OUTPUTS[spec.target](spec, **options)


def _atomistic_outputs(spec: Spec, config: TaskConfig, further: dict[str, OutputConfig]) -> list[Output]:
    """One for each property that is learned. The settings of energy and stress are taken out of `further`."""
    if config.class_weights is not None:
        raise UserError("task.class_weights has no effect with forces.")
    outputs: list[Output] = []
    if "forces" in spec.properties:
        options = _options(config, "task") | ({"loss": None} if config.loss == "mse" else {})
        outputs.append(Forces(spec, squared=config.loss == "mse", **options))
    energy, stress = (_options(further.pop(name, OutputConfig()), f"task.outputs.{name}") for name in _BESIDE_FORCES)
    if "energy" in spec.properties:
        outputs += [Energies(spec, metrics=energy.pop("metrics")), EnergiesPerAtom(spec, **energy)]
    return outputs + ([Stress(spec, **stress)] if "stress" in spec.properties else [])


def refuse_idle_settings(spec: Spec, config: TaskConfig) -> None:
    """Those for a property that the training frames lack."""
    given = {"forces": config.loss or config.weight != 1 or config.metrics}
    for name, is_given in (given | {name: name in config.outputs for name in _BESIDE_FORCES}).items():
        if spec.target == "forces" and is_given and name not in spec.properties:
            raise UserError(f"task has settings for the {name}, which no training frame has. Leave them out.")


def _options(config: OutputConfig, label: str, **facts: Any) -> dict[str, Any]:
    given = config.loss
    loss = _LOSSES[given]() if isinstance(given, str) else given and instantiate(given.plain(), f"{label}.loss")
    if getattr(loss, "reduction", "mean") not in ("mean", "batchmean"):
        raise UserError(f"{label}.loss must give the mean over the samples, so its reduction must be mean.")
    metrics = {name: instantiate(m.plain(), f"{label}.metrics.{name}", **facts) for name, m in config.metrics.items()}
    for name, metric in metrics.items():
        if not isinstance(metric, Metric) or not name.isidentifier():
            raise UserError(f"{label}.metrics.{name} must be a torchmetrics.Metric, named with letters, digits and _.")
    return {"loss": loss, "weight": config.weight, "metrics": metrics}
