"""The unitary-equivariant network."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from nonlinlab.nn.equivariant.activation import UNBOUNDED, Function, GeneralisedActivation, squared_norm
from nonlinlab.nn.equivariant.linear import EquivariantLinear
from nonlinlab.nn.equivariant.unitary import from_parts, to_parts
from nonlinlab.nn.options import require_counts


class EquivariantMLP(nn.Module):
    """Layers σ(x W + e B) from [..., n, in_channels] to [..., n, out_channels], for any n.

    It commutes with U(n), or with O(n) for `field="real"`. A linear path leads from the input to the output.

    Args:
        activation: the gate f of `GeneralisedActivation`, which also takes `activation_options`.
        norm: before each hidden layer, divide a sample's vectors by √((1 + s)/2), with s their mean squared length.
            By default it is on for the gates that grow without bound, which would otherwise overflow with depth.
        invariant_output: give real [..., out_channels], from the last layer's norms, that no unitary changes.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        num_layers: int,
        activation: str | Function = "sigmoid",
        field: str = "complex",
        bias: bool = True,
        residual: bool = True,
        norm: bool | None = None,
        invariant_output: bool = False,
        **activation_options: Any,
    ) -> None:
        super().__init__()
        require_counts(in_channels=in_channels, hidden_channels=hidden_channels, num_layers=num_layers)
        self.in_channels, self.residual = in_channels, residual
        self.norm = activation in UNBOUNDED if norm is None else norm
        self.layers = nn.ModuleList()
        for depth in range(num_layers):
            f, options = copy.deepcopy((activation, activation_options))  # a module must not be shared
            sigma = GeneralisedActivation(hidden_channels, f, **options)
            # Residual updates add up, so each is the smaller the more there are.
            share = 1 / num_layers if residual and depth else 1.0
            linear = EquivariantLinear(hidden_channels if depth else in_channels, hidden_channels, bias, field)
            self.layers.append(_GatedLayer(linear, sigma, share / sigma.typical_gate()))
        self.head = None
        if invariant_output:
            self.output = EquivariantLinear(hidden_channels, hidden_channels, False, field)
            self.head = nn.Sequential(
                nn.Linear(hidden_channels, hidden_channels), nn.SiLU(), nn.Linear(hidden_channels, out_channels)
            )
        else:
            self.output = EquivariantLinear(hidden_channels + in_channels, out_channels, False, field)
            self.output.weight.data *= 0.3  # start near zero, the answer of a model that knows nothing
        # A user's invariant might count the components, and so differ in a smaller space.
        self.works_in_span = not callable(activation_options.get("invariant"))

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim < 2 or x.shape[-1] != self.in_channels:
            raise ValueError(f"x must be [..., n, {self.in_channels}], not {list(x.shape)}")
        x = self.output.promote(x)
        # Every hidden vector lies in the span of the inputs, so with x = QR, net(x) = Q net(R). QR has no
        # gradient at a rank-deficient x, so an x that needs one takes the direct path. So does a GPU, where a
        # batched QR is one solver call for each matrix (pytorch issue 143281).
        if not self.works_in_span or x.shape[-2] <= self.in_channels or x.requires_grad or not x.is_cpu:
            return self._direct(x)
        q, r = torch.linalg.qr(x)
        y = self._direct(r)
        return q @ y if self.head is None else y

    def _direct(self, x: Tensor) -> Tensor:
        h = inputs = to_parts(x)
        for depth, layer in enumerate(self.layers):
            seen = h * (0.5 * squared_norm(h).mean(-1, keepdim=True) + 0.5).rsqrt() if self.norm and depth else h
            h = h + layer(seen) if self.residual and depth else layer(seen)
        if self.head is None:
            return from_parts(self.output.mix(torch.cat([h, inputs], -1)).to(inputs.dtype))
        return self.head(squared_norm(self.output.mix(h).to(inputs.dtype)).flatten(-3).log1p())


class _GatedLayer(nn.Module):
    def __init__(self, linear: EquivariantLinear, activation: GeneralisedActivation, scale: float) -> None:
        super().__init__()
        self.linear, self.activation, self.scale = linear, activation, scale

    def forward(self, parts: Tensor) -> Tensor:
        u = self.linear.mix(parts).to(parts.dtype)  # under autocast, the gate stays in full precision
        return u * (self.activation.gate(u) * self.scale)
