"""A stored run, opened for use."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from nonlinlab.config import Config, require_trusted
from nonlinlab.data import Spec
from nonlinlab.data.datasets.molecules import unseen_element
from nonlinlab.errors import UserError
from nonlinlab.runs import RunFolder
from nonlinlab.training.assembly import build_model
from nonlinlab.training.checkpoints import read_checkpoint
from nonlinlab.training.described import Described
from nonlinlab.training.format1 import as_it_was_read
from nonlinlab.training.seen import Seen


@dataclass(frozen=True)
class Trained:
    model: nn.Module
    config: Config
    spec: Spec
    fingerprint: str
    seen: Seen | None  # unknown for a run of format 1, until `recalled`
    caveat: str | None  # if the run did not finish


def load_trained(path: Path, trust: bool) -> Trained:
    """From a run folder's best checkpoint, or from a checkpoint file."""
    folder = RunFolder(path.parent.parent if path.is_file() else path)
    status = "finished"
    with suppress(UserError):  # a damaged summary does not spoil the checkpoint
        status = (
            folder.summary().get("status", status) if path.is_dir() or path.parent.name == "checkpoints" else status
        )
    if status == "diverged" and path.is_dir() and not folder.best_path.exists():
        raise UserError(f"The run in {path} diverged in its first epoch, so it has no trained model.")
    checkpoint = read_checkpoint(path if path.is_file() else folder.best_path)
    config, spec, seen = checkpoint["config"], Spec(**checkpoint["spec"]), checkpoint.get("seen")
    if not trust:
        require_trusted(config["model"])
    with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random numbers
        model = build_model(config, spec)
    model.load_state_dict(checkpoint["state_dict"])
    ending = {"running": "is still running, or was killed", "interrupted": "was interrupted"}.get(status, status)
    caveat = (
        f"This run {ending}. These are its weights of epoch {checkpoint['epoch']}." if status != "finished" else None
    )
    return Trained(model.eval(), config, spec, checkpoint["fingerprint"], seen and Seen(**seen), caveat)


def recalled(trained: Trained, moved: Config, trust: bool) -> Trained:
    """With a format 1 run's samples and bounds, if its data is still in its place or at the `moved` paths."""
    stored = trained.config["data"]
    for section in [] if trained.seen else [stored, *[stored | moved] * bool(moved)]:
        with suppress(UserError):
            if not trust:
                require_trusted(section)
            found = as_it_was_read(section, trained.spec, trained.fingerprint)
            if found and (data := Described(found, trained.spec)).fingerprint == trained.fingerprint:
                return replace(trained, config=trained.config | {"data": found}, spec=data.spec, seen=data.seen)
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
