"""What training asks of a problem: a loss to minimise, and scores to report."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from nonlinlab.data.batch import Batch
from nonlinlab.tasks.metrics import MeanLoss
from nonlinlab.tasks.output import Output

Predictions = dict[str, Tensor]

_MOST_WAITING_ENTRIES = 100_000


class Task(nn.Module):
    def __init__(self, outputs: Sequence[Output]) -> None:
        super().__init__()
        self.outputs = list(outputs)
        self.registered = nn.ModuleList(outputs)  # so that they follow to a device

    def total_loss(self, predictions: Predictions, batch: Batch) -> Tensor:
        """The weighted sum of the outputs' losses, summed over the samples."""
        losses = ((output.weight, output.total_loss(predictions[output.name], batch)) for output in self.outputs)
        first, *others = (loss if weight == 1 else weight * loss for weight, loss in losses)
        return sum(others, first)

    @torch.no_grad()
    def score(self, answers: Iterable[tuple[Predictions, Batch]]) -> dict[str, float]:
        """In this process alone."""
        scores = Scores(self, across_ranks=False)
        for predictions, batch in answers:
            scores.update(predictions, batch, self.total_loss(predictions, batch))
        return {name: float(value) for name, value in scores.take().items()}

    def references(self, train: Iterable[Batch], test: Iterable[Batch]) -> dict[str, float]:
        """The test scores of the main output's classical methods, as `method/score`."""
        main, key, batches = Task(self.outputs[:1]), self.outputs[0].name, list(test)
        return {
            f"{method}/{name}": value
            for method, answers in self.outputs[0].references(train, batches).items()
            for name, value in main.score(zip(({key: y} for y in answers), batches, strict=True)).items()
            if name != "loss"
        }


class Scores(nn.Module):
    """The loss and every output's metrics, over one part of the data. A further output's begin with its name."""

    def __init__(self, task: Task, across_ranks: bool = True, held_out: bool = True) -> None:
        super().__init__()
        self.outputs, self.loss = task.outputs, MeanLoss()
        self.by_output = [
            {name: m for name, m in output.metrics().items() if held_out or not getattr(m, "held_out_only", False)}
            for output in self.outputs
        ]
        self.by_name = {"loss": self.loss} | {
            output.prefix + name: metric
            for output, metrics in zip(self.outputs, self.by_output, strict=True)
            for name, metric in metrics.items()
        }
        self.registered = nn.ModuleList(self.by_name.values())
        self.waiting: list[tuple[list[tuple[Tensor, Tensor]], Tensor, int]] = []
        self.waiting_entries, self.shapes = 0, list[Any]()
        for metric in () if across_ranks else self.by_name.values():
            metric.distributed_available_fn = _never

    def update(self, predictions: Predictions, batch: Batch, total_loss: Tensor) -> None:
        """Small batches wait to be joined: a metric's update costs the same for one as for many."""
        compared = [output.for_metrics(predictions[output.name].detach(), batch) for output in self.outputs]
        shapes = [(part.shape[1:], part.dtype) if part.ndim else None for pair in compared for part in pair]
        if shapes != self.shapes or None in shapes or self.waiting_entries > _MOST_WAITING_ENTRIES:
            self._update_metrics()
        self.waiting.append((compared, total_loss.detach(), batch.size))
        self.shapes, self.waiting_entries = shapes, self.waiting_entries + sum(p.numel() for p, _ in compared)

    def take(self) -> dict[str, Tensor]:
        """The scores since the last call, which every rank must make."""
        self._update_metrics()
        if not self.loss.update_called:
            return {}
        scores = {name: metric.compute() for name, metric in self.by_name.items()}
        for metric in self.by_name.values():
            metric.reset()
        return scores

    def _update_metrics(self) -> None:
        if not self.waiting:
            return
        compared, losses, sizes = zip(*self.waiting, strict=True)
        self.waiting, self.waiting_entries = [], 0
        self.loss.update(torch.stack(losses), sum(sizes))
        for metrics, pairs in zip(self.by_output, zip(*compared, strict=True), strict=True):
            joined = pairs[0] if len(pairs) == 1 else [torch.cat(parts) for parts in zip(*pairs, strict=True)]
            for metric in metrics.values():
                metric.update(*joined)


def _never() -> bool:
    return False
