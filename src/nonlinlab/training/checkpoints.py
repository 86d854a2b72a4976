"""Checkpoints: plain containers and tensors, which load with `weights_only=True`."""

import io
import pickle
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from nonlinlab.config import Config, require_trusted
from nonlinlab.data import Spec
from nonlinlab.errors import UserError
from nonlinlab.runs import FORMAT_VERSION, Row, RunFolder
from nonlinlab.runs.files import write_atomically
from nonlinlab.runs.folder import require_known_format
from nonlinlab.training.assembly import build_model

Weights = dict[str, Tensor]


@dataclass(frozen=True)
class Progress:
    """A run as it stood at the end of an epoch. Random numbers are seeded anew each epoch, so none are kept."""

    state_dict: Weights
    best_state_dict: Weights
    best_epoch: int | None = None
    history: list[Row] = field(default_factory=list)
    steps: int = 0
    optimizer: dict[str, Any] = field(default_factory=dict)
    scheduler: dict[str, Any] = field(default_factory=dict)
    precision: dict[str, Any] = field(default_factory=dict)

    @property
    def best_row(self) -> Row:
        return {} if self.best_epoch is None else self.history[self.best_epoch]

    def is_out_of_patience(self, patience: int | None) -> bool:
        return None not in (patience, self.best_epoch) and len(self.history) - 1 - self.best_epoch >= patience  # type: ignore[operator]


def snapshot(state: Any) -> Any:
    """A copy on the CPU; many times faster than `copy.deepcopy` for small tensors."""
    if isinstance(state, Tensor):
        return state.detach().to("cpu", copy=True)
    if isinstance(state, dict):
        return {key: snapshot(value) for key, value in state.items()}
    return type(state)(map(snapshot, state)) if isinstance(state, list | tuple) else state


class Checkpoints:
    """`best.ckpt` holds what prediction needs; `last.ckpt` adds all that resuming needs."""

    def __init__(self, folder: RunFolder, config: Config, spec: Spec, fingerprint: str) -> None:
        self.folder = folder
        self.header = {
            "format_version": FORMAT_VERSION,
            "config": config,
            "spec": asdict(spec),
            "fingerprint": fingerprint,
        }

    def save(self, progress: Progress) -> None:
        # last.ckpt holds the best weights too, so a kill between the two writes loses nothing.
        if progress.history:
            self._write(self.folder.last_path, vars(progress) | {"epoch": len(progress.history) - 1})
        if progress.best_epoch is None:
            self.folder.best_path.unlink(missing_ok=True)
        else:
            self._write(self.folder.best_path, {"state_dict": progress.best_state_dict, "epoch": progress.best_epoch})

    def _write(self, path: Path, content: dict[str, Any]) -> None:
        buffer = io.BytesIO()
        torch.save(self.header | content, buffer)
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, buffer.getvalue())


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except FileNotFoundError:
        raise UserError(f"There is no trained model at {path}.") from None
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, ValueError):
        raise UserError(f"{path} is damaged, or holds more than plain data.") from None
    require_known_format(checkpoint.get("format_version") if isinstance(checkpoint, dict) else None, path)
    return checkpoint


def progress_of(checkpoint: dict[str, Any]) -> Progress:
    return Progress(**{name: checkpoint[name] for name in Progress.__dataclass_fields__})


@dataclass(frozen=True)
class Trained:
    model: nn.Module
    config: Config
    spec: Spec
    fingerprint: str


def load_trained(path: Path, trust: bool) -> Trained:
    """From a run folder's best checkpoint, or from a checkpoint file."""
    checkpoint = read_checkpoint(path if path.is_file() else RunFolder(path).best_path)
    config, spec = checkpoint["config"], Spec(**checkpoint["spec"])
    if not trust:
        require_trusted(config["model"])
    with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random numbers
        model = build_model(config, spec)
    model.load_state_dict(checkpoint["state_dict"])
    return Trained(model.eval(), config, spec, checkpoint["fingerprint"])
