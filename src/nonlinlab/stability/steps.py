"""Stability of the optimiser's steps."""

import math
import statistics

import torch
from torch import Tensor, nn


class StepMonitor:
    """Collects one epoch's gradient norms and losses, without reading the device until asked."""

    def __init__(self, parameters: list[nn.Parameter]) -> None:
        self.parameters = parameters
        self.norms: list[Tensor] = []
        self.losses: list[Tensor] = []
        self.before: Tensor | None = None
        self.update_ratio: Tensor | float = math.nan
        self.checked = (0, 0)

    @torch.no_grad()
    def before_step(self) -> None:
        gradients = [p.grad.flatten() for p in self.parameters if p.grad is not None]
        if not gradients:  # weight averaging ends with an epoch that only measures batch statistics
            return
        if not self.norms:  # the ratio needs a copy of the weights, so only the first step is measured
            self.before = self._weights()
        gradient = torch.cat(gradients)
        self.norms.append(torch.linalg.vector_norm(gradient, dtype=torch.promote_types(gradient.dtype, torch.float64)))

    def after_step(self, loss: Tensor) -> None:
        self.losses.append(loss.detach())
        if self.before is not None:
            with torch.no_grad():
                self.update_ratio = (self._weights() - self.before).norm() / self.before.norm()
            self.before = None

    def new_nonfinite(self, with_gradients: bool) -> bool:
        """Whether a loss, or a gradient, has been NaN or infinite since the last call."""
        losses, norms = self.checked
        self.checked = len(self.losses), len(self.norms)
        new = self.losses[losses:] + (self.norms[norms:] if with_gradients else [])
        # On a GPU, reading each value would wait for it.
        return not (all(map(math.isfinite, new)) if new and new[0].is_cpu else math.isfinite(sum(new)))

    def compute(self) -> dict[str, float]:
        norms, losses = (torch.stack(values).tolist() if values else [] for values in (self.norms, self.losses))
        finite = list(filter(math.isfinite, norms))
        bad_losses = len(losses) - sum(map(math.isfinite, losses))
        return {
            "stability/grad_norm_mean": statistics.fmean(finite) if finite else math.nan,
            "stability/grad_norm_max": max(finite, default=math.nan),
            "stability/update_ratio": float(self.update_ratio),
            "stability/nonfinite_steps": max(len(norms) - len(finite), bad_losses),
        }

    def _weights(self) -> Tensor:
        return torch.cat([p.flatten() for p in self.parameters])
