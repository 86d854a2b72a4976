"""Taking stock between epochs."""

import time
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from nonlinlab.inference.checkpoint import Checkpoint, require_plain
from nonlinlab.training.callbacks.best_weights import KeepBestWeights
from nonlinlab.training.checkpoint_io import IN_MEMORY
from nonlinlab.training.loggers import RowLogger
from nonlinlab.training.progress import Progress, snapshot
from nonlinlab.training.record import Record


class RecordProgress(Callback):
    """Makes a new `progress` after each epoch, for the record. It must be the first callback.

    Lightning logs an epoch's last values only after `on_train_epoch_end`, so this waits for the next hook. The
    checkpoint is kept in memory: whenever the run ends, a whole epoch is there to be saved.
    """

    def __init__(self, progress: Progress, rows: RowLogger, best: KeepBestWeights, record: Record) -> None:
        self.progress, self.rows, self.best, self.record = progress, rows, best, record
        self.started: float | None = None
        self.made: Checkpoint = {}

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        if self._close_epoch(trainer):
            self.record.save_if_due(self.progress)
        self.started = time.perf_counter()

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._close_epoch(trainer)  # the run saves this one, with the mark that it has ended

    def on_save_checkpoint(self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]) -> None:
        self.made = checkpoint  # on every rank, whereas only the first would write it

    def _close_epoch(self, trainer: Trainer) -> bool:
        if self.started is None:
            return False
        trainer.save_checkpoint("", weights_only=False, storage_options=IN_MEMORY)
        loops, history = self.made.pop("loops"), self.progress.history  # which are a copy already
        lightning = snapshot(self.made) | {"loops": loops}
        if not history:  # rather now than at a resume, hours later
            require_plain(lightning, "a callback, scheduler or data module")
        row = self.rows.take(len(history)) | {"time/epoch_seconds": time.perf_counter() - self.started}
        self.progress = Progress(lightning, [*history, row], self.best.epoch, self.best.weights)
        self.record.add_row(self.progress.history)
        return True
