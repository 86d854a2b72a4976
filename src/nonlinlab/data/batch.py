"""A batch, and a model's outputs for it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

MAIN = "y"  # the name of the target that the spec describes, and of a model's output if it has only one


@dataclass(frozen=True)
class Batch:
    """The named inputs and targets of `size` samples. A model gets the input `x` first, and the others by name."""

    inputs: dict[str, Any]
    targets: dict[str, Tensor]
    size: int
    rows: Tensor | None = None  # the rows of the model's outputs that are the samples, if not all
    step_size: int | None = None  # the samples of this step on all ranks, if their shares may differ

    @property
    def x(self) -> Tensor:
        return self.inputs["x"]

    @property
    def y(self) -> Tensor:
        return self.targets[MAIN]

    def with_inputs(self, **inputs: Any) -> Batch:
        return replace(self, inputs=self.inputs | inputs)

    def to(self, device: torch.device, inputs: dict[str, Any] | None = None) -> Batch:
        """`inputs` are this batch's, if they are on the device already."""
        if device.type == "cpu" and self.x.is_cpu:
            return self

        def move(value: Any) -> Any:
            # A copy to the CPU that does not block may be read before it is complete.
            return value.to(device, non_blocking=device.type != "cpu") if hasattr(value, "to") else value

        inputs = inputs or {name: move(value) for name, value in self.inputs.items()}
        targets = {name: move(value) for name, value in self.targets.items()}
        return replace(self, inputs=inputs, targets=targets, rows=move(self.rows))


def outputs_of(model: nn.Module, batch: Batch) -> dict[str, Tensor]:
    """By name. The model returns such a dict, or the main output alone."""
    result = model(batch.x, **{name: value for name, value in batch.inputs.items() if name != "x"})
    outputs = result if isinstance(result, dict) else {MAIN: result}
    return outputs if batch.rows is None else {name: output[batch.rows] for name, output in outputs.items()}
