"""Classes of graphs, nodes or vectors."""

from collections.abc import Iterable

import torch
from torch import Tensor

from nonlinlab.data import Batch
from nonlinlab.tasks.task import Sums, Task, target_of


class Classification(Task):
    scores = ("loss", "accuracy")

    def sums(self, output: Tensor, batch: Batch) -> Sums:
        target = target_of(batch)
        loss = torch.nn.functional.cross_entropy(output, target, reduction="sum")
        return {"loss": loss, "accuracy": (output.argmax(1) == target).sum()}

    def finish(self, means: dict[str, float]) -> dict[str, float]:
        return means

    def references(self, train: Iterable[Batch], test: Iterable[Batch]) -> dict[str, float]:
        majority = torch.cat([target_of(batch) for batch in train]).bincount().argmax()
        hits = torch.cat([target_of(batch) for batch in test]) == majority
        return {"majority/accuracy": float(hits.double().mean())}
