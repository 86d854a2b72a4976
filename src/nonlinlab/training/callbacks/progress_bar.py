"""One line for a whole run."""

from typing import Any

import rich.console
import rich.progress
from lightning.pytorch import Callback, LightningModule, Trainer


class RunProgressBar(Callback):
    """Lightning's own bars start anew in each epoch, and take longer to draw than a short epoch takes to train."""

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.bar = rich.progress.Progress(
            *rich.progress.Progress.get_default_columns(),
            rich.progress.TextColumn("{task.fields[losses]}"),
            console=rich.console.Console(stderr=True),
            refresh_per_second=4,
        )
        self.line = self.bar.add_task("Training", total=trainer.max_epochs, completed=trainer.current_epoch, losses="")
        self.bar.start()

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        self.bar.update(self.line, completed=trainer.current_epoch + (batch_idx + 1) / trainer.num_training_batches)

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._describe(trainer, trainer.current_epoch + 1)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._describe(trainer, trainer.current_epoch)
        self.bar.update(self.line, completed=trainer.current_epoch)
        self.bar.stop()

    def on_exception(self, trainer: Trainer, module: LightningModule, exception: BaseException) -> None:
        if hasattr(self, "bar"):
            self.bar.stop()

    def _describe(self, trainer: Trainer, epoch: int) -> None:
        logged = trainer.callback_metrics
        losses = "  ".join(f"{key} {float(logged[key]):.4g}" for key in ("train/loss", "val/loss") if key in logged)
        self.bar.update(self.line, description=f"Epoch {epoch}", losses=losses)
