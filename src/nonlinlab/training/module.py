"""The one LightningModule: a model and a task, of any kind."""

import math
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau

from nonlinlab.config import instantiate
from nonlinlab.config.schema import Recipe
from nonlinlab.data.batch import Batch, outputs_of
from nonlinlab.nn.graph.normalisation import share_batch_statistics
from nonlinlab.stability.callbacks import log_values
from nonlinlab.tasks import Scores, Task
from nonlinlab.training.monitor import Monitor
from nonlinlab.training.schedule import LinearSchedule

_TEST_PARTS = ("test", "unseen")  # one for each test loader


class TaskModule(LightningModule):
    def __init__(
        self, model: nn.Module, task: Task, optimizer: Recipe, scheduler: Recipe, monitor: Monitor, may_fuse: bool
    ) -> None:
        super().__init__()
        self.model, self.task, self.monitor = model, task, monitor
        self.optimizer_recipe, self.scheduler_recipe, self.may_fuse = optimizer, scheduler, may_fuse
        self.scores = {part: Scores(task, held_out=part != "train") for part in ("train", "val", *_TEST_PARTS)}
        self.penalties = [layer.penalty for layer in model.modules() if callable(getattr(layer, "penalty", None))]
        self.samples_in_batch = 1
        self.validated = False

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.model(*args, **kwargs)

    def setup(self, stage: str) -> None:
        if self.trainer.world_size > 1:
            share_batch_statistics(self.model)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        ranks = self.trainer.world_size
        # DDP averages over ranks, whose shares of the step may differ in size.
        loss = self._total_loss(batch, "train") * (ranks / (batch.step_size or ranks * batch.size))
        if ranks > 1:  # DDP waits for every parameter, and an empty share does not reach them all
            loss = loss + 0 * sum(parameter.sum().real for parameter in self.parameters())
        return sum((penalty() for penalty in self.penalties), loss)  # type: ignore[operator]

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self._total_loss(batch, "val")
        if [batch_idx + 1] == self.trainer.num_val_batches:
            self._log_scores("val")

    def test_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> None:
        with torch.autocast(self.device.type, enabled=False):  # as `evaluate` and `predict` run the model
            self._total_loss(batch, _TEST_PARTS[dataloader_idx])

    def _total_loss(self, batch: Batch, part: str) -> Tensor:
        self.samples_in_batch = batch.size
        predictions = outputs_of(self.model, batch)
        loss = self.task.total_loss(predictions, batch)
        self.scores[part].update(predictions, batch, loss)
        return loss

    def on_fit_start(self) -> None:
        # They are no submodules, since Lightning walks through all of those several times an epoch.
        for scores in self.scores.values():
            scores.to(self.device)

    on_test_start = on_fit_start

    def on_train_epoch_start(self) -> None:
        self.validated = False
        self._move_schedule(0.5)
        log_values(self.trainer, {"lr": float(self.trainer.optimizers[0].param_groups[0]["lr"])})

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        if math.isfinite(batches := self.trainer.num_training_batches):
            self._move_schedule((batch_idx + 0.5) / batches)

    def _move_schedule(self, share_of_epoch: float) -> None:
        for config in self.trainer.lr_scheduler_configs:
            if isinstance(config.scheduler, LinearSchedule):
                config.scheduler.move_to(self.current_epoch + share_of_epoch)

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        if self.trainer.is_last_batch:
            self._log_scores("train")

    def on_validation_epoch_end(self) -> None:
        self.validated = True
        self._log_scores("val")

    def on_train_epoch_end(self) -> None:
        self._log_scores("train")
        for config in self.trainer.lr_scheduler_configs:
            if isinstance(config.scheduler, ReduceLROnPlateau) and self.validated:
                config.scheduler.step(self.monitor.value(self.trainer))

    def on_test_epoch_end(self) -> None:
        for part in _TEST_PARTS:
            self._log_scores(part)

    def take_scores(self, part: str) -> dict[str, Tensor]:
        """Those since the last call, over all ranks. Every rank must call it."""
        return {f"{part}/{name}": value for name, value in self.scores[part].take().items()}

    def _log_scores(self, part: str) -> None:
        """At the last batch, since callbacks end an epoch before the module does; or at its end, if cut short."""
        scores, is_fitting = self.take_scores(part), self.trainer.state.fn == "fit"
        for name in [name for name in scores if name == self.monitor.key or not is_fitting]:
            self.log(name, scores.pop(name), prog_bar=True, batch_size=1, add_dataloader_idx=False)
        if scores and not self.trainer.sanity_checking:
            log_values(self.trainer, scores)

    def log(self, name: str, value: Any, *args: Any, batch_size: int | None = None, **kwargs: Any) -> None:
        """Callbacks log through this too. Lightning would weight their values by a batch's nodes, not its samples."""
        super().log(name, value, *args, batch_size=batch_size or max(1, self.samples_in_batch), **kwargs)  # type: ignore[misc]

    def configure_optimizers(self) -> Any:
        parameters = list(self.parameters())
        fused = self.may_fuse and not any(map(torch.is_complex, parameters))
        optimizer: Optimizer = instantiate(
            self.optimizer_recipe.plain(), "optimizer", parameters, fused=fused, model=self.model
        )
        scheduler = instantiate(self.scheduler_recipe.plain(), "scheduler", optimizer, mode=self.monitor.mode)
        # Lightning would skip a plateau's step in the first epoch after a resume with max_steps, so it is taken above.
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "reduce_on_plateau": False}}

    def optimizer_zero_grad(self, epoch: int, batch_idx: int, optimizer: Optimizer) -> None:
        """The optimiser's own method spends a thirtieth of a small step on its profiling wrappers."""
        for group in optimizer.param_groups:
            for parameter in group["params"]:
                parameter.grad = None

    def on_validation_model_zero_grad(self) -> None:
        self.optimizer_zero_grad(self.current_epoch, 0, self.trainer.optimizers[0])

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        if not isinstance(scheduler, ReduceLROnPlateau):
            scheduler.step()
