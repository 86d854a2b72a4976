"""What stands between a network and the user's units."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn


class Scaled(nn.Module):
    """Standardises a network's input channels, and returns its output, or that named y, in the units of the targets."""

    input_shift: Tensor
    input_scale: Tensor
    output_shift: Tensor
    output_scale: Tensor
    varies: Tensor

    def __init__(self, network: nn.Module, constants: Sequence[int] = (), **scaling: Sequence[float]) -> None:
        """The input channels `constants` never varied in training. The network gets 1 for them, whatever they hold:
        0 would leave a layer with no bias nothing to sum.
        """
        super().__init__()
        self.network = network
        for name, values in scaling.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float64), persistent=False)
        self.register_buffer("varies", torch.ones_like(self.input_scale, dtype=torch.bool), persistent=False)
        self.varies[list(constants)] = False
        self.may_take_indices = any(isinstance(module, nn.Embedding) for module in network.modules())
        self.has_constants = bool(constants)
        self.scales_input = any(scaling["input_shift"]) or any(s != 1 for s in scaling["input_scale"])
        self.shifts_output = any(scaling["output_shift"])
        self.scales_output = self.shifts_output or any(s != 1 for s in scaling["output_scale"])

    def forward(self, x: Tensor, *args: Any, **kwargs: Any) -> Any:
        real = next(self.network.parameters()).dtype
        # Scaling is in float64, and a shifted output stays in it, so that a large offset costs no digits.
        given = torch.float64 if self.shifts_output else torch.promote_types(real, x.real.dtype)
        if self.scales_input:
            x = (x - self.input_shift) / self.input_scale
        if self.has_constants:
            x = x.where(self.varies, 1)
        if x.is_floating_point() or x.is_complex() or not self.may_take_indices:
            x = x.to(real.to_complex() if x.is_complex() else real)
        y = self.network(x, *args, **kwargs)
        return y | {"y": self._unscaled(y["y"], given)} if isinstance(y, dict) else self._unscaled(y, given)

    def _unscaled(self, y: Tensor, given: torch.dtype) -> Tensor:
        if self.scales_output:
            y = y * self.output_scale + self.output_shift
        return y.to(given.to_complex() if y.is_complex() else given)


class PowerLimit(nn.Module):
    """Scales each output matrix to unit Frobenius norm, which no unitary changes."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor) -> Tensor:
        y = self.network(x)
        power = torch.view_as_real(y).square().sum((-3, -2, -1))
        return y * (power[..., None, None] + 1e-12).rsqrt()
