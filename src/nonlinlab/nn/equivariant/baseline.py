"""The ordinary baseline for the equivariant network."""

from itertools import pairwise

from torch import Tensor, nn

from nonlinlab.nn.equivariant.mlp import EquivariantMLP
from nonlinlab.nn.equivariant.unitary import from_parts, haar_unitary, to_parts
from nonlinlab.nn.options import pointwise, require_counts
from nonlinlab.nn.sizing import count_parameters, width_for


class MLP(nn.Module):
    """A network on the flattened real and imaginary parts of [..., dimension, in_channels], with residuals.

    Args:
        match_parameters: choose the width that matches an `EquivariantMLP` of `hidden_channels` in parameters.
        augment: while training, rotate each input by a Haar-random unitary, and the output back.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        num_layers: int,
        dimension: int,
        activation: str = "silu",
        field: str = "complex",
        invariant_output: bool = False,
        match_parameters: bool = True,
        augment: bool = False,
    ) -> None:
        super().__init__()
        require_counts(hidden_channels=hidden_channels, num_layers=num_layers, dimension=dimension)
        self.parts = 2 if field == "complex" else 1
        self.dimension, self.invariant_output, self.augment = dimension, invariant_output, augment
        inputs = dimension * self.parts * in_channels
        self.output_shape = (out_channels,) if invariant_output else (dimension, self.parts, out_channels)
        outputs = out_channels if invariant_output else dimension * self.parts * out_channels

        def shapes(width: int) -> list[tuple[int, int]]:
            return list(pairwise([inputs, *[width] * num_layers, outputs]))

        width = hidden_channels
        if match_parameters:
            peer = EquivariantMLP(
                in_channels, hidden_channels, out_channels, num_layers, field=field, invariant_output=invariant_output
            )
            width = width_for(count_parameters(peer), lambda width: sum((a + 1) * b for a, b in shapes(width)))
        *hidden, self.output = (nn.Linear(a, b) for a, b in shapes(width))
        self.layers = nn.ModuleList(nn.Sequential(linear, pointwise(activation)) for linear in hidden)

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[-2] != self.dimension or (x.is_complex() and self.parts == 1):
            raise ValueError(f"this MLP takes only the kind of vector it was built for, with n = {self.dimension}")
        real = self.output.weight.dtype
        x = x.to(real.to_complex() if self.parts == 2 else real)
        if not (self.augment and self.training):
            return self._direct(x)
        shape = x.shape[:-2]
        rotation = haar_unitary(shape.numel(), self.dimension, x.dtype).unflatten(0, shape)
        rotation = rotation.to(x.device, non_blocking=True)
        y = self._direct(rotation @ x)
        return y if self.invariant_output else rotation.mH @ y

    def _direct(self, x: Tensor) -> Tensor:
        unit = (self.dimension * self.parts) ** 0.5  # vectors of length 1 get entries of variance 1
        h = to_parts(x).flatten(-3) * unit
        for depth, layer in enumerate(self.layers):
            h = h + layer(h) if depth else layer(h)
        y = self.output(h).unflatten(-1, self.output_shape).to(self.output.weight.dtype)
        return y if self.invariant_output else from_parts(y / unit)
