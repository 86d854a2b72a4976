"""How far a run has come."""

from collections import OrderedDict
from dataclasses import dataclass, field, fields
from typing import Any

from torch import Tensor

from nonlinlab.config import Config, RunConfig
from nonlinlab.inference.checkpoint import Checkpoint
from nonlinlab.runs import Row

Weights = dict[str, Tensor]


@dataclass(frozen=True)
class Progress:
    """A run as it stood between two epochs. Random numbers are seeded anew each epoch, so none are kept."""

    lightning: Checkpoint  # the weights, and the state of optimiser, scheduler and callbacks
    history: list[Row] = field(default_factory=list)
    best_epoch: int | None = None
    best_state_dict: Weights = field(default_factory=dict)
    average: Weights | None = None  # what weight averaging has left, with its validation scores
    average_scores: Row = field(default_factory=dict)
    ended_under: Config | None = None  # the limits under which training came to its end here

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> "Progress":
        own = {part.name for part in fields(cls)} & checkpoint.keys()
        lightning = {key: value for key, value in checkpoint.items() if key not in own}
        return cls(lightning, **{name: checkpoint[name] for name in own})

    def last_checkpoint(self) -> Checkpoint:
        own = {name: value for name, value in vars(self).items() if name != "lightning"}
        return self.lightning | own | {"epoch": len(self.history) - 1}

    def best_checkpoint(self) -> Checkpoint:
        version = {key: self.lightning[key] for key in ["pytorch-lightning_version"]}
        epoch = len(self.history) - 1 if self.average or self.best_epoch is None else self.best_epoch
        return version | {"state_dict": self.kept_weights, "epoch": epoch}

    @property
    def kept_weights(self) -> Weights:
        """The average if there is one, else the best, or if nothing was validated, the last."""
        return self.average or (self.lightning["state_dict"] if self.best_epoch is None else self.best_state_dict)

    @property
    def kept_row(self) -> Row:
        if self.average:
            return self.history[-1] | self.average_scores
        return {} if self.best_epoch is None else self.history[self.best_epoch]

    @property
    def seconds(self) -> float:
        return sum(row.get("time/epoch_seconds", 0.0) for row in self.history)


def limits_of(config: RunConfig) -> Config:
    """The settings that say when training ends."""
    limits = {key: value for key, value in config.trainer.plain().items() if key.startswith(("max_", "min_"))}
    return limits | {"patience": config.patience}


def snapshot(state: Any, device: str | None = None) -> Any:
    """A copy, many times faster than `copy.deepcopy`. On its own device it does not make a GPU wait."""
    if isinstance(state, Tensor):
        return state.detach().to(device, copy=True) if device else state.detach().clone()
    if type(state) in (dict, OrderedDict):
        return {key: snapshot(value, device) for key, value in state.items()}
    return type(state)(snapshot(item, device) for item in state) if type(state) in (list, tuple) else state
