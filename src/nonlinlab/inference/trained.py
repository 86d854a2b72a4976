"""A stored run, opened for use."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from nonlinlab.config import Config, RunConfig, from_stored, require_trusted
from nonlinlab.data import Spec
from nonlinlab.data.datasets.molecules import unseen_element
from nonlinlab.data.reading import names_in, read_data
from nonlinlab.data.split_data import DataRecord, SplitData
from nonlinlab.errors import UserError
from nonlinlab.inference.assembly import build_model
from nonlinlab.inference.checkpoint import data_record, read_checkpoint
from nonlinlab.inference.format1 import as_it_was_read
from nonlinlab.runs import RunFolder


@dataclass(frozen=True)
class Trained:
    model: nn.Module
    config: RunConfig
    data: DataRecord
    task_weights: dict[str, torch.Tensor]  # those of a user's loss, if it has any
    is_format1: bool
    caveat: str | None  # if the run did not finish

    @property
    def spec(self) -> Spec:
        return self.data.spec

    @property
    def data_names(self) -> set[str]:
        """The columns and arrays that the run was given, or found."""
        spec = self.spec
        return names_in(self.config.data.plain()) | {*spec.feature_names, *spec.left_out, *spec.label_columns}


def load_trained(path: Path, trust: bool, also: Config | None = None) -> Trained:
    """From a run folder's best checkpoint, or from a checkpoint file. The code that `also` names is trusted too."""
    folder = RunFolder(path.parent.parent if path.is_file() else path)
    status = "finished"
    with suppress(UserError):  # a damaged summary does not spoil the checkpoint
        status = (
            folder.summary().get("status", status) if path.is_dir() or path.parent.name == "checkpoints" else status
        )
    if status == "diverged" and path.is_dir() and not folder.best_path.exists():
        raise UserError(f"The run in {path} diverged in its first epoch, so it has no trained model.")
    checkpoint = read_checkpoint(path if path.is_file() else folder.best_path)
    config, data = from_stored(checkpoint["config"]), data_record(checkpoint)
    if not trust:
        require_trusted(config.model.plain(), also)
    with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random numbers
        model = build_model(config.model, data.spec, config.trainer.is_double)
    model.load_state_dict(_part_of(checkpoint["state_dict"], "model."))
    ending = {"running": "is still running, or was killed", "interrupted": "was interrupted"}.get(status, status)
    caveat = (
        f"This run {ending}. These are its weights of epoch {checkpoint['epoch']}." if status != "finished" else None
    )
    task_weights = _part_of(checkpoint["state_dict"], "task.")
    return Trained(model.eval(), config, data, task_weights, checkpoint["format_version"] == 1, caveat)


def _part_of(weights: dict[str, torch.Tensor], prefix: str) -> dict[str, torch.Tensor]:
    return {name.removeprefix(prefix): weight for name, weight in weights.items() if name.startswith(prefix)}


def recalled(trained: Trained, moved: Config, trust: bool) -> Trained:
    """With a format 1 run's samples and bounds, if its data is still in its place or at the `moved` paths."""
    stored, fingerprint = trained.config.data.plain(), trained.data.fingerprint
    for section in [stored, *[stored | moved] * bool(moved)] if trained.is_format1 else []:
        with suppress(UserError):
            if not trust:
                require_trusted(section)
            found = as_it_was_read(section, trained.spec, fingerprint)
            if found and (data := SplitData(read_data(found), found, trained.data)).fingerprint == fingerprint:
                return replace(trained, config=trained.config.with_section("data", found), data=data.record)
    return trained


def refuse_unknown_input(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """A hook for a loaded model, whose input no reader has checked."""
    spec: Spec = model.spec
    given: dict[Any, Any] = dict(enumerate(args)) | kwargs
    numbers, third = given.get(1, given.get("numbers")), given.get(2)
    weights = third if isinstance(third, torch.Tensor) and third.is_floating_point() else given.get(3)
    if spec.weighted and given.get("edge_weight", weights) is None:
        raise ValueError("This model was trained with edge weights, so it needs edge_weight.")
    if spec.species and numbers is not None and (unseen := set(numbers.unique().tolist()) - {0, *spec.trained_species}):
        raise ValueError(unseen_element(min(unseen), spec.trained_species))
