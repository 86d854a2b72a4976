"""The channel-mixing layer of the equivariant network."""

import torch
from torch import Tensor, nn

from nonlinlab.nn.equivariant.activation import squared_norm
from nonlinlab.nn.equivariant.unitary import from_parts, to_parts
from nonlinlab.nn.options import one_of

# A unit vector has no limit at zero, so columns shorter than this fade out instead.
_SHORTEST_UNIT = 0.03


class EquivariantLinear(nn.Module):
    """x W + e B for x of shape [..., n, in_channels], where e is x with unit columns.

    The weights never touch the n axis, so the layer commutes with every unitary; a constant bias would not.
    Complex weights are stored as real pairs, which every optimiser, clipping mode and `.double()` treats rightly.
    """

    signs: Tensor

    def __init__(self, in_channels: int, out_channels: int, bias: bool = True, field: str = "complex") -> None:
        super().__init__()
        parts = 2 if one_of("field", field, ("complex", "real")) == "complex" else 1
        deviation = (parts * in_channels) ** -0.5
        weight = torch.randn(in_channels, parts, out_channels) * deviation
        # W above B, so that one product serves both.
        self.weight = nn.Parameter(torch.cat([weight, torch.zeros_like(weight)]) if bias else weight)
        self.has_bias = bias
        self.register_buffer("signs", torch.tensor([[-1.0], [1.0]]), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return from_parts(self.mix(to_parts(self.promote(x))))

    def promote(self, x: Tensor) -> Tensor:
        """x in the weights' precision, and complex if either is."""
        is_complex = x.is_complex() or self.weight.shape[1] == 2
        return x.to(self.weight.dtype.to_complex() if is_complex else self.weight.dtype)

    def mix(self, parts: Tensor) -> Tensor:
        """The layer on [..., n, parts, channels]."""
        if self.has_bias:
            parts = torch.cat([parts, parts * (squared_norm(parts) + _SHORTEST_UNIT**2).rsqrt()], -1)
        weight: Tensor = self.weight
        if weight.shape[1] == 2:  # the real part meets W, and the imaginary part iW
            weight = torch.cat([weight, weight.flip(1) * self.signs])
        product = parts.reshape(-1, len(weight)) @ weight.flatten(1)
        return product.view(*parts.shape[:-1], weight.shape[2])
