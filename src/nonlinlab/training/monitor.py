"""The validation score that chooses the best epoch."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from lightning.pytorch import Trainer
from torch import Tensor

from nonlinlab.errors import UserError, listed

ERROR = "val/error"  # logged only if it is monitored


def error_of(scores: Mapping[str, Tensor]) -> Tensor:
    """The main score of any task, as one to minimise. A classifier's loss rises long before its ranking gets worse."""
    return next((1 - scores[key] for key in ("val/auroc", "val/accuracy") if key in scores), scores["val/loss"])


@dataclass(frozen=True)
class Monitor:
    key: str
    higher_is_better: bool

    @property
    def mode(self) -> str:
        """As Lightning's callbacks and torch's schedulers name it."""
        return "max" if self.higher_is_better else "min"

    def value(self, trainer: Trainer) -> float:
        """Rank 0's at the last validation, so that all ranks decide alike on a value that a callback logs."""
        logged = trainer.callback_metrics
        if self.key not in logged:
            known = listed(key for key in logged if key.startswith("val/"))
            raise UserError(f"monitor is {self.key}, but a validation logs only {known}.")
        return trainer.strategy.broadcast(float(logged[self.key]))

    def beats(self, score: float, rival: float | None) -> bool:
        if rival is None or math.isnan(rival):
            return not math.isnan(score)
        return score > rival if self.higher_is_better else score < rival
