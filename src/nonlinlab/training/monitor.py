"""The validation score that chooses the best epoch."""

import math
from dataclasses import dataclass

from lightning.pytorch import Trainer

from nonlinlab.errors import UserError, listed


@dataclass(frozen=True)
class Monitor:
    key: str
    higher_is_better: bool
    chooses: bool = True  # or the latest weights are kept, whatever their score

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
        if not self.chooses:
            return True
        if rival is None or math.isnan(rival):
            return not math.isnan(score)
        return score > rival if self.higher_is_better else score < rival
