"""A network for vectors, as a model of an atom's energy."""

import math

import torch
from torch import Tensor, nn

from nonlinlab.linalg.indexing import add_rows
from nonlinlab.nn.atomistic.harmonics import Harmonics

RADIUS = 5.0  # Å
_RADIAL_FUNCTIONS = 12
_DEGREES = (0, 1, 1, 1, 2, 2, 2, 2, 2)
DIMENSION = len(_DEGREES)


def environment_channels(num_species: int) -> int:
    return num_species * (3 * _RADIAL_FUNCTIONS + 1)


class Surroundings(nn.Module):
    """`network` applied to vectors in R⁹: a channel for each neighbouring species, radial function and degree.

    They ignore translation and the atoms' order, so with an O(9)-invariant network the energy has every symmetry.
    """

    radius = RADIUS
    degrees: Tensor

    def __init__(self, network: nn.Module, num_species: int) -> None:
        super().__init__()
        self.network, self.num_species, self.harmonics = network, num_species, Harmonics(2)
        self.register_buffer("degrees", torch.eye(3)[list(_DEGREES)], persistent=False)

    def numbers_held(self, atoms: int, pairs: int) -> int:
        return 3 * DIMENSION * (2 * atoms * environment_channels(self.num_species) + pairs * _RADIAL_FUNCTIONS)

    def forward(self, species: Tensor, i: Tensor, j: Tensor, offsets: Tensor) -> Tensor:
        distance = offsets.square().sum(1, keepdim=True).sqrt()
        orders = torch.arange(1, _RADIAL_FUNCTIONS + 1, device=offsets.device)
        envelope = (1 - (distance / RADIUS).square()).clamp_min(0).square()
        radial = torch.sin(orders * (math.pi / RADIUS * distance)) * (envelope / distance)
        terms = self.harmonics(offsets / distance).T[:, :, None] * radial[:, None]
        zeros = terms.new_zeros(len(species) * self.num_species, *terms.shape[1:])
        sums = add_rows(zeros, i * self.num_species + species[j], terms)
        density = sums.unflatten(0, (len(species), self.num_species)).transpose(1, 2).flatten(2)
        by_degree = (density[..., None, :] * self.degrees[..., None]).flatten(-2)
        own = species[:, None, None] == torch.arange(self.num_species, device=species.device)
        return self.network(torch.cat([by_degree, own * self.degrees[:, :1]], -1)).squeeze(-1)
