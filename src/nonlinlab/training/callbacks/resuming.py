"""Resuming at the start of an epoch."""

from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Timer

from nonlinlab.training.progress import Progress


class ResumeBetweenEpochs(Callback):
    def __init__(self, progress: Progress) -> None:
        self.progress = progress

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.current_epoch != len(self.progress.history):
            raise RuntimeError(f"This Lightning resumes at epoch {trainer.current_epoch}, not after the stored ones.")

    def on_load_checkpoint(self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]) -> None:
        progress = self.progress
        # Left as they are, the stored counters make Lightning repeat or lose batches, or count an empty epoch. It has
        # no interface for them but the checkpoint. tests/training/test_resume.py guards their layout.
        loop = checkpoint.setdefault("loops", {"fit_loop": trainer.fit_loop.state_dict()})["fit_loop"]
        for counters in loop["epoch_progress"].values():
            counters.update(dict.fromkeys(counters, len(progress.history)))
        batches = loop["epoch_loop.batch_progress"]
        batches.update(current=dict.fromkeys(batches["current"], 0), is_last_batch=False)
        steps = loop["epoch_loop.automatic_optimization.optim_progress"]["optimizer"]["step"]
        steps["total"]["completed"] = checkpoint["global_step"]

        # `max_time` counts the epochs before an interruption, also if it is set only now.
        checkpoint["callbacks"].pop("Timer", None)
        for timer in trainer.callbacks:  # type: ignore[attr-defined]
            if isinstance(timer, Timer) and progress.ended_under is None:
                timer.load_state_dict({"time_elapsed": {"train": progress.seconds}})
