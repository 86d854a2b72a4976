"""The one LightningModule: a network and a task, of any kind."""

from collections.abc import Callable
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn
from torchmetrics import Metric

from nonlinlab.data import Batch
from nonlinlab.data.batching import Batches
from nonlinlab.tasks import Task
from nonlinlab.tasks.task import Sums


class Scores(Metric):
    """A task's scores over an epoch and over all ranks. Unlike `MeanMetric`, it keeps a NaN."""

    full_state_update = False
    totals: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(compute_with_cache=False)
        self.task = task
        self.names: list[str] = []
        self.add_state("totals", torch.zeros((), dtype=torch.float64), dist_reduce_fx="sum")

    def update(self, sums: Sums, size: int) -> None:
        self.names = list(sums)
        self.totals = self.totals + torch.stack([self.totals.new_full((), size), *sums.values()])

    def compute(self) -> dict[str, float]:
        count, *totals = self.totals.tolist()
        return self.task.finish({name: total / count for name, total in zip(self.names, totals, strict=True)})


class Learner(LightningModule):
    def __init__(self, model: nn.Module, task: Task, batches: Batches, optimizer: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.task, self.batches, self.make_optimizer = model, task, batches, optimizer
        self.train_scores, self.val_scores = Scores(task), Scores(task)
        self.penalties = [layer.penalty for layer in model.modules() if callable(getattr(layer, "penalty", None))]

    def training_step(self, batch: Batch, step: int) -> Tensor:
        sums = self.task.sums(batch.through(self.model), batch)
        self.train_scores.update(sums, batch.size)
        # DDP averages over ranks, whose shares of the batch may differ in size.
        loss = sums["loss"] * (self.batches.ranks / self.batches.global_size(step))
        if self.batches.ranks > 1:  # DDP waits for every parameter, and an empty share does not reach them all
            loss = loss + 0 * sum(parameter.sum().real for parameter in self.parameters())
        return sum((penalty() for penalty in self.penalties), loss)  # type: ignore[operator]

    def on_validation_start(self) -> None:
        self.val_scores.reset()

    def validation_step(self, batch: Batch, step: int) -> None:
        self.val_scores.update(self.task.sums(batch.through(self.model), batch), batch.size)

    def take_scores(self, part: str) -> dict[str, float]:
        """Those of `train` or `val` since the last call. Every rank must call it."""
        scores = self.train_scores if part == "train" else self.val_scores
        values = scores.compute() if scores.update_called else {}
        scores.reset()
        return {f"{part}/{name}": value for name, value in values.items()}

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        return batch.to(device)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.make_optimizer(self.parameters())
