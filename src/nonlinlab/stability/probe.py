"""Measurements on a fixed batch."""

import copy

import torch
from torch import Tensor, nn

from nonlinlab.data import Batch, Spec
from nonlinlab.stability.layers import observing
from nonlinlab.stability.symmetry import input_gain, symmetry_error


class Probe:
    """It works on its own copy of the model, with its own random numbers, so it cannot change the training."""

    def __init__(self, model: nn.Module, batch: Batch, spec: Spec) -> None:
        self.model, self.batch, self.spec = copy.deepcopy(model).to(batch.x.device).eval(), batch, spec

    @torch.no_grad()
    def measure(self, weights: dict[str, Tensor], earlier_weights: dict[str, Tensor] | None = None) -> dict[str, float]:
        """`earlier_weights` are those of the epoch before, against which sign flips are counted."""
        self.model.load_state_dict(weights)
        with observing(self.model) as seen:
            output = self.batch.through(self.model)
        metrics = {
            "stability/symmetry_error": symmetry_error(self.model, self.batch, self.spec, output),
            "stability/input_gain": input_gain(self.model, self.batch, self.spec, output),
        }
        earlier = None
        if earlier_weights is not None and seen.signed_outputs:
            self.model.load_state_dict(earlier_weights)
            with observing(self.model) as earlier:
                self.batch.through(self.model)
        return metrics | seen.metrics(earlier)
