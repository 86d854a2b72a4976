"""Forces as the gradient of an invariant energy."""

import math

import torch
from torch import Tensor, nn

CUTOFF = 5.0  # Å
_RADIAL_FUNCTIONS = 12
# A direction's spherical harmonics of degrees 0, 1 and 2. A rotation in space is an orthogonal map of these.
_DEGREES = (0, 1, 1, 1, 2, 2, 2, 2, 2)
DIMENSION = len(_DEGREES)


def environment_channels(num_species: int) -> int:
    return num_species * (3 * _RADIAL_FUNCTIONS + 1)


class ForceField(nn.Module):
    """F = −∇E, with E the sum over atoms of `network` applied to each atom's surroundings.

    The surroundings are vectors in R⁹, a channel for each neighbouring species, radial function and degree. They
    ignore translation and the atoms' order, so with an O(9)-invariant network the forces have every symmetry.
    """

    species: Tensor
    degrees: Tensor

    def __init__(self, network: nn.Module, species: list[int]) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("species", torch.tensor(species), persistent=False)
        self.register_buffer("degrees", torch.eye(3)[list(_DEGREES)], persistent=False)

    def forward(self, positions: Tensor, numbers: Tensor) -> Tensor:
        """Forces [frames, atoms, 3], from positions in Å and atomic numbers [frames, atoms]; 0 marks padding."""
        with torch.enable_grad():
            tracked = positions if positions.requires_grad else positions.detach().requires_grad_()
            energy = (self.network(self._surroundings(tracked, numbers)).squeeze(-1) * (numbers > 0)).sum()
            (gradient,) = torch.autograd.grad(energy, tracked, create_graph=self.training or positions.requires_grad)
        return -gradient

    def _surroundings(self, positions: Tensor, numbers: Tensor) -> Tensor:
        kinds = (numbers[..., None] == self.species).to(positions.dtype)  # [frames, atoms, species]
        offsets = positions[:, None] - positions[:, :, None]  # [frames, atom, neighbour, 3]
        squares = offsets.square().sum(-1, keepdim=True)
        distance = torch.where(squares > 0, squares, CUTOFF**2).sqrt()  # no atom is its own neighbour
        orders = torch.arange(1, _RADIAL_FUNCTIONS + 1, device=positions.device)
        envelope = (1 - (distance / CUTOFF).square()).clamp_min(0).square()
        radial = torch.sin(orders * (math.pi / CUTOFF * distance)) * (envelope / distance)
        weights = (kinds[:, None, :, :, None] * radial[..., None, :]).flatten(-2)
        density = _harmonics(offsets / distance).mT @ weights  # [frames, atom, 9, species · radial]
        by_degree = (density[..., None, :] * self.degrees[..., None]).flatten(-2)
        return torch.cat([by_degree, kinds[:, :, None] * self.degrees[:, :1]], -1)


def _harmonics(direction: Tensor) -> Tensor:
    x, y, z = direction.unbind(-1)
    root3 = math.sqrt(3)
    second = [root3 * x * y, root3 * y * z, root3 * x * z, root3 / 2 * (x * x - y * y), z * z - (x * x + y * y) / 2]
    return torch.stack([torch.ones_like(x), x, y, z, *second], -1)
