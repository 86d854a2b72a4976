"""Classes, or several binary labels, of graphs, nodes or vectors."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torchmetrics import Metric

from nonlinlab.data import Batch, Spec
from nonlinlab.errors import UserError, listed
from nonlinlab.tasks.metrics import Accuracy
from nonlinlab.tasks.output import SpecifiedOutput
from nonlinlab.tasks.ranking import MISSING, ranking_metrics

_SURELY_NOT = -100.0  # a logit


class _Classification(SpecifiedOutput):
    """The model gives logits. Metrics get probabilities, or torchmetrics would guess which it is for each batch.

    `class_weights` is "balanced", or a weight for some of the outputs' names; the others have 1.
    """

    class_weights: Tensor | None

    def __init__(self, spec: Spec, class_weights: str | dict[Any, float] | None = None, **options: Any) -> None:
        super().__init__(spec, **options)
        self.is_balanced = class_weights == "balanced"
        given = {str(name): w for name, w in class_weights.items()} if isinstance(class_weights, dict) else {}
        if unknown := [name for name in given if name not in spec.outputs]:
            raise UserError(f"task.class_weights names {unknown[0]}, which is none of {listed(spec.outputs, 30)}.")
        weights = torch.tensor([float(given.get(name, 1)) for name in spec.outputs])
        self.register_buffer("class_weights", None if class_weights is None else weights)

    def fit(self, train: Iterable[Batch]) -> None:
        if self.is_balanced:
            self.class_weights = self._balancing(torch.cat([batch.y for batch in train])).nan_to_num(1, 1).float()

    def _balancing(self, targets: Tensor) -> Tensor:
        raise NotImplementedError


class Classes(_Classification):
    def own_metrics(self) -> dict[str, Metric]:
        return {"accuracy": Accuracy()} | (ranking_metrics(self.spec.positive) if self.spec.out_channels == 2 else {})

    def own_loss(self, prediction: Tensor, batch: Batch) -> Tensor:
        weights = None if self.class_weights is None else self.class_weights.to(prediction.dtype)
        return cross_entropy(prediction, batch.y, weights, reduction="sum")

    def for_metrics(self, prediction: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        return prediction.softmax(1, dtype=torch.float64), batch.y

    def references(self, train: Iterable[Batch], test: list[Batch]) -> dict[str, Iterable[Tensor]]:
        counts = torch.cat([batch.y for batch in train]).bincount(minlength=self.spec.out_channels)
        return {"majority": (counts.log().expand(batch.size, -1) for batch in test)}

    def _balancing(self, targets: Tensor) -> Tensor:
        """Each class weighs as much in all as any other, and a sample 1 on average."""
        counts = targets.bincount(minlength=self.spec.out_channels)
        return len(targets) / (counts * counts.count_nonzero())


class BinaryLabels(_Classification):
    """A missing label is NaN in the targets, and adds nothing to the loss. A class weight is that of the positives."""

    def own_metrics(self) -> dict[str, Metric]:
        return ranking_metrics()

    def own_loss(self, prediction: Tensor, batch: Batch) -> Tensor:
        logits, targets = self.for_loss(prediction, batch)
        total = binary_cross_entropy_with_logits(logits, targets, pos_weight=self.class_weights, reduction="sum")
        return total / self.spec.out_channels

    def for_loss(self, prediction: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """A missing label is given as a 0 that was predicted with certainty, so any loss passes over it."""
        return prediction.masked_fill(batch.y.isnan(), _SURELY_NOT), batch.y.nan_to_num(0).to(prediction.dtype)

    def for_metrics(self, prediction: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        return prediction.double().sigmoid(), batch.y.nan_to_num(MISSING).long()

    def references(self, train: Iterable[Batch], test: list[Batch]) -> dict[str, Iterable[Tensor]]:
        shares = torch.cat([batch.y for batch in train]).nanmean(0)
        return {"prevalence": (shares.logit(1e-6).repeat(batch.size, 1) for batch in test)}

    def _balancing(self, targets: Tensor) -> Tensor:
        return (targets == 0).sum(0).clamp_min(1) / (targets == 1).sum(0)
