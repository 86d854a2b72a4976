"""Classes of graphs, nodes or vectors."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torchmetrics import Metric

from nonlinlab.data import Batch
from nonlinlab.tasks.metrics import Accuracy
from nonlinlab.tasks.output import SpecifiedOutput


class Classes(SpecifiedOutput):
    """The model gives logits. Metrics get probabilities, or torchmetrics would guess which it is for each batch."""

    def own_metrics(self) -> dict[str, Metric]:
        return {"accuracy": Accuracy()}

    def own_loss(self, prediction: Tensor, batch: Batch) -> Tensor:
        return torch.nn.functional.cross_entropy(prediction, batch.y, reduction="sum")

    def for_metrics(self, prediction: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        return prediction.softmax(1, dtype=torch.float64), batch.y

    def references(self, train: Iterable[Batch], test: list[Batch]) -> dict[str, Iterable[Tensor]]:
        counts = torch.cat([batch.y for batch in train]).bincount(minlength=self.spec.out_channels)
        return {"majority": (counts.log().expand(batch.size, -1) for batch in test)}
