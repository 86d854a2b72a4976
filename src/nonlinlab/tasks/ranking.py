"""AUROC and average precision: torchmetrics' own, for each label that has both values."""

from collections.abc import Callable

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.functional.classification import binary_auroc, binary_average_precision
from torchmetrics.utilities import dim_zero_cat

MISSING = -1  # a label, as metrics get it


class Ranking(Metric):
    """The mean of `score` over the labels, or NaN if none has both values. torchmetrics would count such a one as 0.

    With `positive`, it gets classes, and the one label is whether a sample is of that class.
    """

    full_state_update = False
    held_out_only = True  # a ranking of answers that were each given by other weights says little
    probabilities: list[Tensor]
    labels: list[Tensor]

    def __init__(self, score: Callable[..., Tensor], positive: int | None) -> None:
        super().__init__(compute_with_cache=False)
        self.score, self.positive = score, positive
        for name in ("probabilities", "labels"):
            self.add_state(name, [], dist_reduce_fx="cat")

    def update(self, probabilities: Tensor, target: Tensor) -> None:
        if self.positive is not None:
            probabilities, target = probabilities[:, self.positive, None], (target == self.positive)[:, None]
        self.probabilities.append(probabilities)
        self.labels.append(target.long())

    def compute(self) -> Tensor:
        scores = []
        for given, labels in zip(
            *(dim_zero_cat(part).cpu().T for part in (self.probabilities, self.labels)), strict=True
        ):
            given, labels = given[labels != MISSING], labels[labels != MISSING]
            if 0 < labels.sum() < len(labels):
                scores.append(
                    torch.nan if given.isnan().any() else float(self.score(given, labels, validate_args=False))
                )
        return torch.tensor(scores, dtype=torch.float64).mean()


def ranking_metrics(positive: int | None = None) -> dict[str, Metric]:
    return {"auroc": Ranking(binary_auroc, positive), "average_precision": Ranking(binary_average_precision, positive)}
