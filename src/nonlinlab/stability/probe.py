"""Measurements on a fixed batch."""

import copy

import torch
from torch import Tensor, nn

from nonlinlab.data import Batch, Spec
from nonlinlab.data.batch import MAIN, outputs_of
from nonlinlab.stability.layers import observing
from nonlinlab.stability.symmetry import has_known_symmetry, input_gain, symmetry_error


class Probe:
    """It works on its own copy of the model, with its own random numbers, so it cannot change the training."""

    def __init__(self, model: nn.Module, batch: Batch, spec: Spec) -> None:
        self.model, self.batch, self.spec = copy.deepcopy(model).eval(), batch, spec

    def to(self, device: torch.device) -> "Probe":
        self.model, self.batch = self.model.to(device), self.batch.to(device)
        return self

    def with_weights(self, trained: nn.Module) -> nn.Module:
        """The copy, on the CPU."""
        self.model.load_state_dict(trained.state_dict())
        return self.to(torch.device("cpu")).model

    @torch.no_grad()
    def measure(self, weights: dict[str, Tensor], earlier_weights: dict[str, Tensor] | None = None) -> dict[str, float]:
        """`earlier_weights` are those of the epoch before, against which sign flips are counted."""
        self.model.load_state_dict(weights)
        with observing(self.model) as seen:
            output = outputs_of(self.model, self.batch)[MAIN]
        metrics = {}
        if has_known_symmetry(self.batch, self.spec):
            metrics["stability/symmetry_error"] = symmetry_error(self.model, self.batch, self.spec, output)
        if self.batch.x.is_floating_point() or self.batch.x.is_complex():
            metrics["stability/input_gain"] = input_gain(self.model, self.batch, self.spec, output)
        earlier = None
        if earlier_weights is not None and seen.signed_outputs:
            self.model.load_state_dict(earlier_weights)
            with observing(self.model) as earlier:
                outputs_of(self.model, self.batch)
        return metrics | seen.metrics(earlier)
