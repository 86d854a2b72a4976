"""Ending a run at a signal, or at a number that is not finite. All ranks decide alike."""

import math
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from nonlinlab.runs import Row
from nonlinlab.stability.callbacks import StepStability
from nonlinlab.training import signals
from nonlinlab.training.loggers import RowLogger
from nonlinlab.training.module import TaskModule

# Looking waits for a GPU or for the other ranks, so there it is not done at every step.
_STEPS_BETWEEN_CHECKS = 20


class Diverged(Exception):
    """A loss, gradient or weight was not finite. `row` describes the epoch up to that point."""

    def __init__(self, row: Row) -> None:
        super().__init__(f"A loss or gradient was not finite in epoch {row['epoch']}.")
        self.row = row


class StopAtSignal(Callback):
    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        signals.install()  # over Lightning's handler, which ends a terminated run with exit code 0

    def on_test_start(self, trainer: Trainer, module: LightningModule) -> None:
        signals.install()

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        is_due = trainer.world_size == 1 or batch_idx % _STEPS_BETWEEN_CHECKS == 0
        if is_due and _on_any_rank(trainer, bool(signals.received())):
            raise signals.Interrupted


class StopAtNonFinite(Callback):
    def __init__(self, stability: StepStability, rows: RowLogger) -> None:
        self.stability, self.rows = stability, rows

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.interval = 1 if trainer.world_size == 1 and module.device.type == "cpu" else _STEPS_BETWEEN_CHECKS
        # With float16's loss scaling, an overflowing gradient is routine: that step is skipped and counted.
        self.guards_gradients = getattr(trainer.precision_plugin, "scaler", None) is None

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if (batch_idx + 1) % self.interval == 0:
            self._check_steps(trainer, module)

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            self._check_steps(trainer, module)
            if not math.isfinite(self.rows.row["val/loss"]):
                raise Diverged(self._row_so_far(trainer, module))

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        self._check_steps(trainer, module)

    def _check_steps(self, trainer: Trainer, module: TaskModule) -> None:
        if _on_any_rank(trainer, self.stability.steps.new_nonfinite(self.guards_gradients)):
            row = self._row_so_far(trainer, module)
            raise Diverged(row | {"stability/nonfinite_steps": max(1, row["stability/nonfinite_steps"])})

    def _row_so_far(self, trainer: Trainer, module: TaskModule) -> Row:
        self.rows.log_metrics(module.take_scores("train") | self.stability.steps.compute())
        return self.rows.take(trainer.current_epoch)


def _on_any_rank(trainer: Trainer, flag: bool) -> bool:
    if trainer.world_size == 1:
        return flag
    return bool(trainer.strategy.reduce(torch.tensor(int(flag), device=trainer.strategy.root_device), reduce_op="sum"))
