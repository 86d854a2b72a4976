"""One named output of a model, and how it is judged."""

from collections.abc import Callable, Iterable
from typing import Any

from torch import Tensor, nn
from torchmetrics import Metric

from nonlinlab.data import Spec
from nonlinlab.data.batch import MAIN, Batch

Loss = Callable[[Tensor, Tensor], Tensor]
"""From a prediction and its target to the mean over the samples, as torch's losses do."""


class Output(nn.Module):
    """The model's output `name`, against the batch's target of that name. A subclass has a loss of its own."""

    references_learn = True  # from the training batches

    def __init__(
        self, name: str, loss: Loss | None = None, weight: float = 1.0, metrics: dict[str, Metric] | None = None
    ) -> None:
        super().__init__()
        self.name, self.loss, self.weight = name, loss, weight
        self.prefix = "" if name == MAIN else f"{name}_"  # of its scores' names
        self.given_metrics = metrics or {}

    def metrics(self) -> dict[str, Metric]:
        """Fresh ones, by the names of their scores."""
        return {name: metric.clone() for name, metric in self.given_metrics.items()}

    def fit(self, train: Iterable[Batch]) -> None:
        """Take from the training batches what the loss needs to know of them."""

    def total_loss(self, prediction: Tensor, batch: Batch) -> Tensor:
        """The sum over the samples."""
        if self.loss is None:
            return self.own_loss(prediction, batch)
        if batch.size == 0:  # a rank's share may be empty, and the mean of nothing is NaN
            return prediction.sum().real
        return self.loss(*self.for_loss(prediction, batch)) * batch.size

    def own_loss(self, prediction: Tensor, batch: Batch) -> Tensor:
        raise NotImplementedError

    def for_loss(self, prediction: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """What a user's loss is given."""
        return prediction, batch.targets[self.name]

    def for_metrics(self, prediction: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        return prediction, batch.targets[self.name]

    def references(self, train: Iterable[Batch], test: list[Batch]) -> dict[str, Iterable[Tensor]]:
        """The predictions for each test batch of methods that need no network."""
        return {}

    def curve(self, make_model: Callable[[], nn.Module], test: Iterable[Batch]) -> dict[str, Any] | None:
        """A score of the model, on the CPU, and of the references, against something that the data can vary."""
        return None


class SpecifiedOutput(Output):
    """The main output, which the spec describes."""

    def __init__(self, spec: Spec, **options: Any) -> None:
        super().__init__(MAIN, **options)
        self.spec = spec

    def metrics(self) -> dict[str, Metric]:
        return self.own_metrics() | super().metrics()

    def own_metrics(self) -> dict[str, Metric]:
        raise NotImplementedError
