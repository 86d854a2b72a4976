"""What stands between a network and the user's units."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn


class Standardisation(nn.Module):
    """Of an input's channels, in float64, so that a large offset costs no digits.

    The channels `constants` never varied in training. They become 1, whatever they hold: 0 would leave a layer with no
    bias nothing to sum.
    """

    shift: Tensor
    scale: Tensor
    varies: Tensor

    def __init__(self, shift: Sequence[float], scale: Sequence[float], constants: Sequence[int]) -> None:
        super().__init__()
        for name, values in (("shift", shift), ("scale", scale)):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float64), persistent=False)
        self.register_buffer("varies", torch.ones_like(self.scale, dtype=torch.bool), persistent=False)
        self.varies[list(constants)] = False
        self.has_constants, self.scales = bool(constants), any(shift) or any(s != 1 for s in scale)

    def forward(self, x: Tensor) -> Tensor:
        x = (x - self.shift) / self.scale if self.scales else x
        return x.where(self.varies, 1) if self.has_constants else x


class Scaled(nn.Module):
    """Standardises a network's inputs, and returns its output, or that named y, in the units of the targets.

    `inputs` has x, and any that come by name. Those of them that are `unused` do not reach the network.
    """

    output_shift: Tensor
    output_scale: Tensor

    def __init__(
        self,
        network: nn.Module,
        inputs: Mapping[str, Standardisation],
        shift: Sequence[float],
        scale: Sequence[float],
        unused: Collection[str] = (),
    ) -> None:
        super().__init__()
        self.network, self.inputs, self.unused = network, nn.ModuleDict(inputs), unused
        for name, values in (("output_shift", shift), ("output_scale", scale)):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float64), persistent=False)
        self.may_take_indices = any(isinstance(module, nn.Embedding) for module in network.modules())
        self.shifts_output = any(shift)
        self.scales_output = self.shifts_output or any(s != 1 for s in scale)

    def forward(self, x: Tensor, *args: Any, **kwargs: Any) -> Any:
        real = next(self.network.parameters()).dtype
        # A shifted output stays in float64, so that a large offset costs no digits.
        given = torch.float64 if self.shifts_output else torch.promote_types(real, x.real.dtype)
        kwargs = {
            name: self._standardised(name, value, real) if name in self.inputs and value is not None else value
            for name, value in kwargs.items()
            if name not in self.unused
        }
        y = self.network(self._standardised("x", x, real), *args, **kwargs)
        return y | {"y": self._unscaled(y["y"], given)} if isinstance(y, dict) else self._unscaled(y, given)

    def _standardised(self, name: str, x: Tensor, real: torch.dtype) -> Tensor:
        x = self.inputs[name].forward(x)
        if x.is_floating_point() or x.is_complex() or not self.may_take_indices:
            return x.to(real.to_complex() if x.is_complex() else real)
        return x

    def _unscaled(self, y: Tensor, given: torch.dtype) -> Tensor:
        if self.scales_output:
            y = y * self.output_scale + self.output_shift
        return y.to(given.to_complex() if y.is_complex() else given)


class PowerLimit(nn.Module):
    """Scales each output matrix to unit Frobenius norm, which no unitary changes.

    With `sees_noise`, the network gets the channels over the noise's amplitude, which is all that the best precoders
    depend on. `noise_power` is then the default, if it is not 0.
    """

    def __init__(self, network: nn.Module, sees_noise: bool = False, noise_power: float = 0.0) -> None:
        super().__init__()
        self.network, self.sees_noise, self.noise_power = network, sees_noise, noise_power

    def forward(self, x: Tensor, noise_power: Tensor | float | None = None) -> Tensor:
        if self.sees_noise:
            if noise_power is None and not self.noise_power:
                raise ValueError("This model serves a range of SNR, so it needs noise_power.")
            noise = torch.as_tensor(self.noise_power if noise_power is None else noise_power, device=x.device)
            x = x * noise.rsqrt().to(x.real.dtype)[..., None, None]
        y = self.network(x)
        power = torch.view_as_real(y).square().sum((-3, -2, -1))
        return y * (power[..., None, None] + 1e-12).rsqrt()


class Homogeneous(nn.Module):
    """s · network(x / s), with s the root mean square length of a sample's vectors: it scales with x."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor, **others: Any) -> Tensor:
        count = x.any(-2, keepdim=True).sum(-1, keepdim=True).clamp_min(1)  # padding must not matter
        size = torch.linalg.matrix_norm(x, keepdim=True) / count.to(x.real.dtype).sqrt()
        return size * self.network(x / size.where(size > 0, 1), **others)
