"""Ending a run early, but in good order."""

from collections.abc import Callable

from lightning.pytorch import Callback, LightningModule, Trainer

from nonlinlab.runs import Row
from nonlinlab.training.callbacks.best_weights import KeepBestWeights
from nonlinlab.training.callbacks.progress import RecordProgress


class Patience(Callback):
    """Unlike Lightning's `EarlyStopping`, it counts epochs, and a resumed run can be given more."""

    def __init__(self, epochs: int, best: KeepBestWeights) -> None:
        self.epochs, self.best = epochs, best

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._stop_if_spent(trainer, trainer.current_epoch - 1)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._stop_if_spent(trainer, trainer.current_epoch)

    def _stop_if_spent(self, trainer: Trainer, last_epoch: int) -> None:
        if self.best.epoch is not None and last_epoch - self.best.epoch >= self.epochs:
            trainer.should_stop = True


class Pruning(Callback):
    """Asks a search, with the rows so far, whether to give this trial up."""

    def __init__(self, should_prune: Callable[[list[Row]], bool], recorder: RecordProgress) -> None:
        self.should_prune, self.recorder, self.pruned = should_prune, recorder, False

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.pruned = self.should_prune([*self.recorder.progress.history, self.recorder.rows.row])
        trainer.should_stop |= self.pruned
