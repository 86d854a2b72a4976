"""The usual scores. torchmetrics' own sum in float32, take no complex numbers, and in `MeanMetric` drop a NaN."""

import torch
from torch import Tensor
from torchmetrics import Metric


class Quotient(Metric):
    """One sum over another, in float64, so it is exact however the samples are batched or sharded."""

    full_state_update = False
    above: Tensor
    below: Tensor

    def __init__(self) -> None:
        super().__init__(compute_with_cache=False)
        for name in ("above", "below"):
            self.add_state(name, torch.zeros((), dtype=torch.float64), dist_reduce_fx="sum")

    def add(self, terms: Tensor, below: Tensor | int) -> None:
        self.above.add_(terms.sum(dtype=torch.float64))
        self.below.add_(below)

    def compute(self) -> Tensor:
        return self.above / self.below


class MeanLoss(Quotient):
    def update(self, totals: Tensor, samples: int) -> None:
        self.add(totals, samples)


class Accuracy(Quotient):
    def update(self, prediction: Tensor, target: Tensor) -> None:
        self.add(prediction.argmax(1) == target, len(target))


class MeanAbsoluteError(Quotient):
    def update(self, prediction: Tensor, target: Tensor) -> None:
        self.add(squared_errors(prediction, target).sqrt(), _known(target))


class RootMeanSquaredError(Quotient):
    def update(self, prediction: Tensor, target: Tensor) -> None:
        self.add(squared_errors(prediction, target), _known(target))

    def compute(self) -> Tensor:
        return (self.above / self.below).sqrt()


class RelativeSquaredError(Quotient):
    """Against the squared error of always answering `trivial`."""

    trivial: Tensor

    def __init__(self, trivial: list[float]) -> None:
        super().__init__()
        self.register_buffer("trivial", torch.tensor(trivial, dtype=torch.float64), persistent=False)

    def update(self, prediction: Tensor, target: Tensor) -> None:
        self.add(squared_errors(prediction, target), squared_errors(self.trivial, target).sum())

    def compute(self) -> Tensor:
        return torch.where(self.below > 0, self.above / self.below, torch.nan)


def squared_errors(prediction: Tensor, target: Tensor) -> Tensor:
    """0 where the target is missing, which is NaN. A prediction of NaN stays so."""
    return squares((prediction - target).masked_fill(target.isnan(), 0))


def _known(target: Tensor) -> Tensor:
    return target.numel() - target.isnan().sum()


def squares(values: Tensor) -> Tensor:
    return values.real.square() + values.imag.square() if values.is_complex() else values.square()
