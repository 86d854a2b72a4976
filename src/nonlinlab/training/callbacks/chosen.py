"""The callbacks that a config names, under `callbacks` or `trainer.callbacks`."""

from collections.abc import Collection
from pathlib import Path

from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback
from lightning.pytorch.callbacks import BatchSizeFinder, LearningRateFinder, ModelCheckpoint, ModelPruning

from nonlinlab.config import Config, RunConfig, instantiate
from nonlinlab.config.instantiation import parameters_of
from nonlinlab.config.schema import Recipe, typed
from nonlinlab.errors import UserError, listed
from nonlinlab.runs import RunFolder, higher_is_better
from nonlinlab.runs.keys import SCORES, Directions

_REFUSED = {
    BatchSizeFinder: "the run would not have the batch size of its config. Search data.batch_size with a sweep",
    LearningRateFinder: "the run would not have the rate of its config. Search optimizer.lr with a sweep",
    ModelPruning: "it renames the weights, so the run's checkpoints would not load",
}


def chosen_callbacks(config: RunConfig, scores: Collection[str], folder: RunFolder) -> list[Callback]:
    """`scores` are the names of the task's."""
    sections = {f"callbacks.{name}": recipe.plain() for name, recipe in config.callbacks.items() if recipe}
    of_trainer = config.trainer.plain().get("callbacks") or []
    for place, section in enumerate(of_trainer if isinstance(of_trainer, list) else [of_trainer]):
        sections[f"trainer.callbacks.{place}"] = typed(Recipe, section, f"trainer.callbacks.{place}").plain()
    for label, section in sections.items():
        if str(section.get("monitor")).rpartition("/")[2] in SCORES.keys() - scores:
            raise UserError(f"{label}.monitor is {section['monitor']}, but this data's scores are {listed(scores)}.")
    return [_callback(label, section, config.task.directions, folder) for label, section in sections.items()]


def _callback(label: str, section: Config, directions: Directions, folder: RunFolder) -> Callback:
    facts = {}
    if section.get("monitor") and "mode" not in section and "mode" in parameters_of(section, label):
        # Lightning's default would minimise an accuracy.
        facts["mode"] = "max" if higher_is_better(str(section["monitor"]), directions) else "min"
    try:
        callback = instantiate(section, label, **facts)
    except MisconfigurationException as error:
        raise UserError(f"{label}: {error}") from None
    if not isinstance(callback, Callback):
        raise UserError(f"{label} must be a lightning.pytorch.Callback, not a {type(callback).__name__}.")
    for kind, reason in _REFUSED.items():
        if isinstance(callback, kind):
            raise UserError(f"{label} cannot be a {kind.__name__}: {reason}.")
    if isinstance(callback, ModelCheckpoint):
        _place(callback, label, folder.last_path.parent)
    return callback


def _place(callback: ModelCheckpoint, label: str, own: Path) -> None:
    if callback.dirpath is None:
        callback.dirpath = str(own / "lightning")
    elif Path(callback.dirpath).resolve() == own.resolve():
        raise UserError(f"{label}.dirpath holds the run's own best.ckpt and last.ckpt. Choose another folder.")
