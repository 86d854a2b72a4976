"""Scalars, vectors and forces. The loss is in scaled units, every other score in the user's."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from nonlinlab.data import Batch
from nonlinlab.nn.atomistic.force_field import ForceField
from nonlinlab.tasks.task import Sums, Task, target_of


class _Regression(Task):
    scores = ("loss", "mae", "rmse", "relative_mse")

    def sums(self, output: Tensor, batch: Batch) -> Sums:
        target = target_of(batch)
        error = output - target
        squares = _squares(error)
        scale = torch.tensor(self.spec.output_scale, dtype=torch.float64).to(output.device, non_blocking=True)
        with torch.no_grad():
            totals = {
                "absolute": squares.sqrt().sum(),
                "squared": squares.sum(),
                "power": _squares(self._deviation(target)).sum(),
                "entries": self._entries(batch),
            }
        return {"loss": self._loss(squares / scale.square(), batch), **totals}

    def finish(self, means: dict[str, float]) -> dict[str, float]:
        return {
            "loss": means["loss"],
            "mae": means["absolute"] / means["entries"],
            "rmse": math.sqrt(means["squared"] / means["entries"]),
            "relative_mse": means["squared"] / means["power"] if means["power"] else math.nan,
        }

    def _deviation(self, target: Tensor) -> Tensor:
        """The target's distance from the trivial answer, against which `relative_mse` measures."""
        return target

    def _entries(self, batch: Batch) -> Tensor:
        return torch.full((), target_of(batch).numel(), device=batch.x.device)

    def _loss(self, squares: Tensor, batch: Batch) -> Tensor:
        return squares.sum() / self.spec.out_channels

    def _reference(self, name: str, answers: Iterable[tuple[Tensor, Batch]]) -> dict[str, float]:
        return {f"{name}/{key}": value for key, value in self.score(answers).items() if key != "loss"}


class ScalarRegression(_Regression):
    def _deviation(self, target: Tensor) -> Tensor:
        return target - torch.tensor(self.spec.output_shift, dtype=torch.float64).to(target.device, non_blocking=True)

    def references(self, train: Iterable[Batch], test: Iterable[Batch]) -> dict[str, float]:
        mean = torch.tensor(self.spec.output_shift, dtype=torch.float64)
        return self._reference("mean", ((mean, batch) for batch in test))


class VectorRegression(_Regression):
    def references(self, train: Iterable[Batch], test: Iterable[Batch]) -> dict[str, float]:
        """The best linear equivariant map, y = x W."""
        dtype = torch.complex128 if self.spec.is_complex else torch.float64
        scale = torch.tensor(self.spec.input_scale, dtype=torch.float64)
        inputs, outputs = self.spec.in_channels, self.spec.out_channels
        moments = torch.zeros(inputs, inputs + outputs, dtype=dtype)
        for batch in train:
            rows = torch.cat([batch.x.to(dtype) / scale, target_of(batch).to(dtype)], 2).flatten(0, 1)
            moments += rows[:, :inputs].mH @ rows
        weights = torch.linalg.pinv(moments[:, :inputs], rtol=1e-12, hermitian=True) @ moments[:, inputs:]
        return self._reference("least_squares", (((batch.x.to(dtype) / scale) @ weights, batch) for batch in test))


class ForceRegression(_Regression):
    def complete(self, network: nn.Module) -> nn.Module:
        return ForceField(network, self.spec.species)

    def _entries(self, batch: Batch) -> Tensor:
        return 3 * (batch.context["numbers"] > 0).sum()

    def _loss(self, squares: Tensor, batch: Batch) -> Tensor:
        """Each frame's mean over its own atoms, however far it is padded."""
        return (squares.sum((1, 2)) / (3 * (batch.context["numbers"] > 0).sum(1))).sum()

    def references(self, train: Iterable[Batch], test: Iterable[Batch]) -> dict[str, float]:
        return self._reference("zero", ((torch.zeros_like(batch.x), batch) for batch in test))


def _squares(values: Tensor) -> Tensor:
    return values.real.square() + values.imag.square() if values.is_complex() else values.square()
