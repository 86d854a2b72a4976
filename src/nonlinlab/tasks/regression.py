"""Scalars, vectors and forces. The loss is in scaled units, every other score in the user's."""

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
    squares,
)
from nonlinlab.tasks.output import SpecifiedOutput


class _Regression(SpecifiedOutput):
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
        return self._scaled_squares(prediction, batch).sum() / self.spec.out_channels

    def for_loss(self, prediction: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        prediction, target = self.for_metrics(prediction, batch)
        return (prediction - self.shift) / self.scale, (target - self.shift) / self.scale

    def _scaled_squares(self, prediction: Tensor, batch: Batch) -> Tensor:
        return squares(prediction - batch.y) / self.scale.square()


class Scalars(_Regression):
    """Of several, a missing one is NaN in the targets, and adds nothing to the loss."""

    def for_loss(self, prediction: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """Both are 0 where a value is missing, so any loss of their difference passes over it."""
        prediction, target = super().for_loss(prediction, batch)
        return prediction.masked_fill(target.isnan(), 0), target.nan_to_num(0)

    def _scaled_squares(self, prediction: Tensor, batch: Batch) -> Tensor:
        return squared_errors(prediction, batch.y) / self.scale.square()

    def references(self, train: Iterable[Batch], test: list[Batch]) -> dict[str, Iterable[Tensor]]:
        return {"mean": (self.shift.repeat(batch.size, 1) for batch in test)}


class Vectors(_Regression):
    def references(self, train: Iterable[Batch], test: list[Batch]) -> dict[str, Iterable[Tensor]]:
        """The best linear equivariant map, y = x W."""
        if self.spec.domain != "vectors":
            return {}
        dtype = torch.complex128 if self.spec.is_complex else torch.float64
        scale = torch.tensor(self.spec.input_scale, dtype=torch.float64)
        inputs, outputs = self.spec.in_channels, self.spec.out_channels
        moments = torch.zeros(inputs, inputs + outputs, dtype=dtype)
        for batch in train:
            rows = torch.cat([batch.x.to(dtype) / scale, batch.y.to(dtype)], 2).flatten(0, 1)
            moments += rows[:, :inputs].mH @ rows
        weights = torch.linalg.pinv(moments[:, :inputs], rtol=1e-12, hermitian=True) @ moments[:, inputs:]
        return {"least_squares": ((batch.x.to(dtype) / scale) @ weights for batch in test)}


class Forces(_Regression):
    """Frames are padded. Metrics and a user's loss get [atoms, 3], without the padding."""

    def own_loss(self, prediction: Tensor, batch: Batch) -> Tensor:
        """Each frame's mean over its own atoms."""
        return (self._scaled_squares(prediction, batch).sum((1, 2)) / (3 * (batch.inputs["numbers"] > 0).sum(1))).sum()

    def for_metrics(self, prediction: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        atoms = batch.targets["atoms"]
        return prediction.flatten(0, 1)[atoms], batch.y.flatten(0, 1)[atoms]

    def references(self, train: Iterable[Batch], test: list[Batch]) -> dict[str, Iterable[Tensor]]:
        return {"zero": (torch.zeros_like(batch.x) for batch in test)}
