"""What happens around each epoch: seeding, the guards, the metrics row, the scheduler and the snapshot."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, Trainer
from torch.optim.lr_scheduler import ReduceLROnPlateau

from nonlinlab.config import Config, instantiate
from nonlinlab.runs import Row, higher_is_better
from nonlinlab.stability.probe import Probe
from nonlinlab.stability.steps import StepMonitor
from nonlinlab.training import signals
from nonlinlab.training.checkpoints import Progress, Weights, snapshot
from nonlinlab.training.module import Learner

# Looking at the loss waits for a GPU or for the other ranks, so there it is not done at every step.
_STEPS_BETWEEN_CHECKS = 20


class Diverged(Exception):
    """A loss, gradient or weight was not finite. `row` describes the epoch up to that point."""

    def __init__(self, row: Row) -> None:
        super().__init__(f"A loss or gradient was not finite in epoch {row['epoch']}.")
        self.row = row


class Epochs(Callback):
    """Carries `progress` forward, and hands each new one to `on_epoch`, which returns whether to stop."""

    def __init__(
        self,
        config: Config,
        learner: Learner,
        progress: Progress,
        probe: Probe,
        on_epoch: Callable[[Progress], bool],
        on_step: Callable[[float], None],
    ) -> None:
        self.config, self.learner, self.progress = config, learner, progress
        self.probe, self.on_epoch, self.on_step = probe, on_epoch, on_step

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        signals.install()  # over Lightning's handler, which ends a terminated run with exit code 0
        self.optimizer = trainer.optimizers[0]
        self.scheduler = instantiate(self.config["scheduler"], "scheduler", self.optimizer, mode=self._mode)
        if self.progress.history:
            self.optimizer.load_state_dict(snapshot(self.progress.optimizer))
            self.scheduler.load_state_dict(self.progress.scheduler)
            trainer.precision_plugin.load_state_dict(self.progress.precision)
        self.interval = 1 if trainer.world_size == 1 and self.learner.device.type == "cpu" else _STEPS_BETWEEN_CHECKS
        # With float16's loss scaling, an overflowing gradient is routine: that step is skipped and counted.
        self.guards_gradients = getattr(trainer.precision_plugin, "scaler", None) is None
        self.parameters = list(self.learner.parameters())

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        self.started = time.perf_counter()
        self.epoch = self.learner.batches.epoch = len(self.progress.history)
        seed = np.random.SeedSequence([self.config["seed"], self.epoch, trainer.global_rank]).generate_state(1)
        torch.default_generator.manual_seed(int(seed[0]))  # torch.manual_seed takes a millisecond
        if self.learner.device.type == "cuda":
            torch.cuda.manual_seed(int(seed[0]))
        self.steps = StepMonitor(self.parameters)
        self.validation: Row = {}  # the epoch's best, since `val_check_interval` may give it several
        self.validated: Weights = {}
        self.stepped_since = True

    def on_before_optimizer_step(self, trainer: Trainer, module: Any, optimizer: Any) -> None:
        self.steps.before_step()

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, batch: Any, step: int) -> None:
        self.steps.after_step(outputs["loss"])
        self.stepped_since = True
        self.on_step(self.epoch + (step + 1) / trainer.num_training_batches)
        if (step + 1) % self.interval == 0:
            self._guard(trainer)

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        scores = self.learner.take_scores("val")
        if trainer.sanity_checking or not scores:
            return
        if not self.validation or not math.isfinite(scores["val/loss"]) or self._beats(scores, self.validation):
            self.validation, self.validated = scores, snapshot(self.learner.model.state_dict())
            self.stepped_since = False

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        self._guard(trainer)
        row, before = self._row(), self.progress
        if not all(math.isfinite(value) for key, value in row.items() if key.endswith("/loss")):
            raise Diverged(row)
        weights = snapshot(self.learner.model.state_dict()) if self.stepped_since else self.validated
        every = self.config["stability"]["every"]
        if every and self.epoch % every == 0 and trainer.is_global_zero:
            row |= self.probe.measure(weights, before.state_dict)

        score = row.get(self.config["monitor"])
        if not isinstance(self.scheduler, ReduceLROnPlateau):
            self.scheduler.step()
        elif score is not None:
            self.scheduler.step(score)
        improved = score is not None and (before.best_epoch is None or self._beats(row, before.best_row))
        self.progress = Progress(
            state_dict=weights,
            best_state_dict=self.validated if improved else before.best_state_dict,
            best_epoch=self.epoch if improved else before.best_epoch,
            history=[*before.history, row],
            steps=trainer.global_step,
            optimizer=snapshot(self.optimizer.state_dict()),
            scheduler=snapshot(self.scheduler.state_dict()),
            precision=trainer.precision_plugin.state_dict(),
        )
        row["time/epoch_seconds"] = time.perf_counter() - self.started
        if self.on_epoch(self.progress) or self.progress.is_out_of_patience(self.config["patience"]):
            trainer.should_stop = True

    @property
    def _mode(self) -> str:
        return "max" if higher_is_better(self.config["monitor"]) else "min"

    def _beats(self, row: Row, other: Row) -> bool:
        score, rival = row[self.config["monitor"]], other[self.config["monitor"]]
        return score > rival if self._mode == "max" else score < rival

    def _row(self) -> Row:
        lr = float(self.optimizer.param_groups[0]["lr"])
        return {
            "epoch": self.epoch,
            **self.learner.take_scores("train"),
            **self.validation,
            "lr": lr,
            **self.steps.compute(),
        }

    def _guard(self, trainer: Trainer) -> None:
        """Stop if any rank has had a signal or a non-finite step; all ranks decide alike."""
        interrupted, nonfinite = bool(signals.received()), self.steps.new_nonfinite(self.guards_gradients)
        if trainer.world_size > 1:
            flags = torch.tensor([interrupted, nonfinite], dtype=torch.int32, device=self.learner.device)
            interrupted, nonfinite = trainer.strategy.reduce(flags, reduce_op="sum").tolist()
        if nonfinite:
            row = self._row()
            raise Diverged(row | {"stability/nonfinite_steps": max(1, row["stability/nonfinite_steps"])})
        if interrupted:
            raise signals.Interrupted
