"""The weights of the best validation."""

from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from nonlinlab.runs import Row
from nonlinlab.training.loggers import RowLogger
from nonlinlab.training.monitor import Monitor
from nonlinlab.training.progress import Progress, Weights, snapshot


class KeepBestWeights(Callback):
    """They stay in memory, and go to disk with the last weights, so that the two files never disagree."""

    def __init__(self, monitor: Monitor, rows: RowLogger, progress: Progress, may_be_swapped: bool) -> None:
        """`may_be_swapped` says that other callbacks might validate other weights, such as an average."""
        self.monitor, self.rows, self.may_be_swapped = monitor, rows, may_be_swapped
        self.epoch, self.weights = progress.best_epoch, progress.best_state_dict
        self.score = None if self.epoch is None else progress.history[self.epoch][monitor.key]
        self.validated: Weights = {}
        self.best_of_epoch: Row = {}  # `val_check_interval` may give an epoch several validations

    def on_validation_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if self.may_be_swapped:  # they are put back before the score is known
            self.validated = snapshot(module.state_dict())

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.state.fn != "fit" or trainer.sanity_checking:
            return
        score = self.monitor.value(trainer)
        if not self.best_of_epoch or self.monitor.beats(score, self.best_of_epoch[self.monitor.key]):
            scores = {key: value for key, value in self.rows.row.items() if key.startswith("val/")}
            self.best_of_epoch = scores | {self.monitor.key: score}
        if self.monitor.beats(score, self.score):
            self.epoch, self.score = trainer.current_epoch, score
            self.weights = self.validated or snapshot(module.state_dict())

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.rows.log_metrics(self.best_of_epoch)
        self.best_of_epoch = {}
