"""Warm-up and linear decay."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler


class LinearSchedule(LRScheduler):
    """The rate rises from 0 over the share `warmup` of `total_iters` epochs, then falls to `end_factor` times its peak.

    At each of the epochs `restarts`, one such cycle ends and the next begins. `step` sets the rate of the next epoch's
    middle, and `move_to` that of any moment.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        total_iters: int,
        warmup: float = 0.05,
        end_factor: float = 0.0,
        restarts: Sequence[int] = (),
    ) -> None:
        if not (total_iters >= 1 and 0 <= warmup < 1 and 0 <= end_factor <= 1):
            raise ValueError("it needs total_iters ≥ 1, 0 ≤ warmup < 1 (a share of the run) and 0 ≤ end_factor ≤ 1")
        self.warmup, self.end_factor = warmup, end_factor
        self.bounds = sorted({0, *(epoch for epoch in restarts if 0 < epoch < total_iters), total_iters})
        super().__init__(optimizer)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """A run that is extended has one more cycle than its checkpoint."""
        super().load_state_dict(state_dict | {"bounds": self.bounds})

    def get_lr(self) -> list[float]:  # type: ignore[override]
        return self._rates(self.last_epoch + 0.5)

    def move_to(self, epochs: float) -> None:
        for group, rate in zip(self.optimizer.param_groups, self._rates(epochs), strict=True):
            group["lr"] = rate

    def _rates(self, epochs: float) -> list[float]:
        cycle = bisect_right(self.bounds[:-1], epochs)
        start, end = self.bounds[cycle - 1 : cycle + 1]
        done = min(1.0, (epochs - start) / (end - start))
        fallen = (done - self.warmup) / (1 - self.warmup)
        factor = done / self.warmup if fallen < 0 else 1 - fallen * (1 - self.end_factor)
        return [float(peak) * factor for peak in self.base_lrs]
