"""Scalars and vectors. The loss is in scaled units, every other score in the user's."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric

from nonlinlab.data import Batch, Spec
from nonlinlab.tasks.metrics import (
    MeanAbsoluteError,
    RelativeSquaredError,
    RootMeanSquaredError,
    squared_errors,
)
from nonlinlab.tasks.output import SpecifiedOutput


class Regression(SpecifiedOutput):
    """A missing value is NaN in the targets, and adds nothing to the loss."""

    shift: Tensor
    scale: Tensor

    def __init__(self, spec: Spec, **options: Any) -> None:
        super().__init__(spec, **options)
        for name, values in (("shift", spec.output_shift), ("scale", spec.output_scale)):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float64), persistent=False)

    def own_metrics(self) -> dict[str, Metric]:
        return {
            "mae": MeanAbsoluteError(),
            "rmse": RootMeanSquaredError(),
            "relative_mse": RelativeSquaredError(self.spec.output_shift),
        }

    def own_loss(self, prediction: Tensor, batch: Batch) -> Tensor:
        return (squared_errors(prediction, batch.y) / self.scale.square()).sum() / self.spec.out_channels

    def for_loss(self, prediction: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        return where_known((prediction - self.shift) / self.scale, (batch.y - self.shift) / self.scale)


def where_known(prediction: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Both are 0 where the target is missing, so any loss of their difference passes over it."""
    missing = target.isnan()
    return prediction.masked_fill(missing, 0), target.masked_fill(missing, 0)


class Scalars(Regression):
    def references(self, train: Iterable[Batch], test: list[Batch]) -> dict[str, Iterable[Tensor]]:
        return {"mean": (self.shift.repeat(batch.size, 1) for batch in test)}


class Vectors(Regression):
    def references(self, train: Iterable[Batch], test: list[Batch]) -> dict[str, Iterable[Tensor]]:
        """The best linear equivariant map, y = x W. For a set, it has each vector and their sum as its inputs."""
        if self.spec.domain != "vectors":
            return {}
        dtype = torch.complex128 if self.spec.is_complex else torch.float64
        scale, is_each = torch.tensor(self.spec.input_scale, dtype=torch.float64), self.spec.answers_each_vector

        def inputs(batch: Batch) -> Tensor:
            x = batch.x.to(dtype) / scale
            total = x.sum(2, keepdim=True)
            if is_each:
                return torch.stack([x, total * x.any(1, keepdim=True)], 3).flatten(0, 2)
            return (total if self.spec.is_set else x).flatten(0, 1)

        gram, moments = torch.zeros(2, dtype=dtype)
        for batch in train:
            x, y = inputs(batch), batch.y.to(dtype).masked_fill(batch.y.isnan(), 0)
            gram, moments = gram + x.mH @ x, moments + x.mH @ y.reshape(len(x), -1)
        weights = torch.linalg.pinv(gram, rtol=1e-12, hermitian=True) @ moments
        return {"least_squares": ((inputs(batch) @ weights).view(batch.y.shape) for batch in test)}
