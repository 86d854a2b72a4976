"""Checkpoints: plain containers and tensors, which load with `weights_only=True`."""

import io
import pickle
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from nonlinlab.config import Config
from nonlinlab.data import Spec
from nonlinlab.errors import UserError
from nonlinlab.runs import FORMAT_VERSION, Row, RunFolder
from nonlinlab.runs.files import write_atomically
from nonlinlab.runs.folder import require_known_format
from nonlinlab.training.seen import Seen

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
    ended_under: Config | None = None  # the limits under which training came to its end here

    @property
    def best_row(self) -> Row:
        return {} if self.best_epoch is None else self.history[self.best_epoch]

    @property
    def kept_weights(self) -> Weights:
        """The best, or if nothing was validated, the last."""
        return self.state_dict if self.best_epoch is None else self.best_state_dict

    @property
    def kept_epoch(self) -> int:
        return len(self.history) - 1 if self.best_epoch is None else self.best_epoch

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

    def __init__(self, folder: RunFolder, config: Config, spec: Spec, fingerprint: str, seen: Seen) -> None:
        self.folder = folder
        self.header = {
            "format_version": FORMAT_VERSION,
            "config": config,
            "spec": asdict(spec),
            "fingerprint": fingerprint,
            "seen": vars(seen),
        }

    def save(self, progress: Progress) -> None:
        # last.ckpt holds the best weights too, so a kill between the two writes loses nothing.
        if progress.history:
            self._write(self.folder.last_path, vars(progress) | {"epoch": len(progress.history) - 1})
            self._write(self.folder.best_path, {"state_dict": progress.kept_weights, "epoch": progress.kept_epoch})
        else:
            self.folder.best_path.unlink(missing_ok=True)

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
    return Progress(**{name: checkpoint[name] for name in Progress.__dataclass_fields__ if name in checkpoint})


def limits_of(config: Config) -> Config:
    """The settings that say when training ends."""
    limits = {key: value for key, value in config["trainer"].items() if key.startswith(("max_", "min_"))}
    return limits | {"patience": config["patience"]}
