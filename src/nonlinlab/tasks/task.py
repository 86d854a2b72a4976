"""What training asks of a problem."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from torch import Tensor, nn

from nonlinlab.data import Batch, Spec

Sums = dict[str, Tensor]


class Task(ABC):
    """Scores are built from sums over samples, so they are exact however the samples are batched or sharded."""

    scores: tuple[str, ...]  # the names that `finish` gives

    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    def complete(self, network: nn.Module) -> nn.Module:
        """The network with whatever turns its output into this task's answer."""
        return network

    @abstractmethod
    def sums(self, output: Tensor, batch: Batch) -> Sums:
        """Totals over the batch. The one named `loss` is minimised."""

    @abstractmethod
    def finish(self, means: dict[str, float]) -> dict[str, float]:
        """The scores, from the totals divided by the number of samples."""

    @abstractmethod
    def references(self, train: Iterable[Batch], test: Iterable[Batch]) -> dict[str, float]:
        """The test scores of methods that need no network."""

    def score(self, answers: Iterable[tuple[Tensor, Batch]]) -> dict[str, float]:
        totals: dict[str, float] = {}
        count = 0
        for output, batch in answers:
            count += batch.size
            for name, value in self.sums(output, batch).items():
                totals[name] = totals.get(name, 0.0) + float(value)
        return self.finish({name: total / count for name, total in totals.items()})


def target_of(batch: Batch) -> Tensor:
    assert batch.target is not None
    return batch.target
