"""The channel-mixing layer of the equivariant network."""

import torch
from torch import Tensor, nn

from nonlinlab.nn.activation import squared_norm
from nonlinlab.nn.options import one_of
from nonlinlab.nn.unitary import from_parts, to_parts

# A unit vector has no limit at zero, so columns shorter than this fade out instead.
_SHORTEST_UNIT = 0.03


class EquivariantLinear(nn.Module):
    """x W + e B for x of shape [..., n, in_channels], where e is x with unit columns.

    The weights never touch the n axis, so the layer commutes with every unitary; a constant bias would not.
    Complex weights are stored as real pairs, which every optimiser, clipping mode and `.double()` treats rightly.
    """

    def __init__(
        self, in_channels: int, out_channels: int, bias: bool = True, field: str = "complex", gain: float = 1.0
    ) -> None:
        super().__init__()
        parts = 2 if one_of("field", field, ("complex", "real")) == "complex" else 1
        deviation = gain * (parts * in_channels) ** -0.5
        self.weight = nn.Parameter(torch.randn(in_channels, parts, out_channels) * deviation)
        self.bias = nn.Parameter(torch.zeros(in_channels, parts, out_channels)) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        return from_parts(self.mix(to_parts(self.promote(x))))

    def promote(self, x: Tensor) -> Tensor:
        """x in the weights' precision, and complex if either is."""
        is_complex = x.is_complex() or self.weight.shape[1] == 2
        return x.to(self.weight.dtype.to_complex() if is_complex else self.weight.dtype)

    def mix(self, parts: Tensor) -> Tensor:
        """The layer on [..., n, parts, channels]."""
        y = _times(parts, self.weight)
        if self.bias is None:
            return y
        return y + _times(parts * (squared_norm(parts) + _SHORTEST_UNIT**2).rsqrt(), self.bias)


def _times(parts: Tensor, weight: Tensor) -> Tensor:
    if weight.shape[1] == 1:
        return parts @ weight.squeeze(1)
    times_i = weight.flip(1) * torch.tensor([[-1], [1]], device=weight.device)
    return (parts.flatten(-2) @ torch.cat([weight, times_i]).flatten(1)).unflatten(-1, weight.shape[1:])
