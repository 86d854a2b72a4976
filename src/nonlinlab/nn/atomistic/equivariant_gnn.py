"""Message passing between atoms, from channel mixing, inner products and gates alone."""

import copy
import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from nonlinlab.linalg.couplings import Coupling
from nonlinlab.linalg.indexing import take_rows
from nonlinlab.nn.atomistic.harmonics import Harmonics
from nonlinlab.nn.equivariant.activation import OF_LENGTHS, Function, GeneralisedActivation
from nonlinlab.nn.options import require_counts

_BOND_LENGTH = 2.0  # Å; the radial functions are finest below it
_MOST_RADIUS = 20.0


class _Geometry(NamedTuple):
    """What every layer needs of the pairs. Each coupling says which vectors meet."""

    radial: Tensor  # [pairs, radial functions]
    harmonics: Tensor  # [components, pairs, 1]
    receiver: Coupling  # with the bond, over all degrees together
    sender: Coupling
    bond: Coupling  # the receiver with the bond, degree by degree
    ends: Coupling  # the receiver with the sender
    own: Coupling  # each atom with itself


class EquivariantGNN(nn.Module):
    """Each atom's energy, for `ForceField`.

    An atom has `hidden_channels` vectors in each of R¹, R³, … up to R^(2 `degree` + 1), on which a rotation acts as
    an orthogonal map. A layer sends messages, and then gates each atom's vectors by σ(u) = f(x)·u.

    Args:
        radius: of an atom's neighbourhood, in Å. Messages and their slopes fade to zero there.
        neighbours: the typical number, which scales their sum.
        activation: the gate f of `GeneralisedActivation`, which also takes `activation_options`.
        invariant: its x. "learned" is a function of the atom's scalars and inner products, and is the default for
            all but the gates that are defined on lengths.
    """

    def __init__(
        self,
        num_species: int,
        hidden_channels: int = 32,
        num_layers: int = 3,
        degree: int = 3,
        radius: float = 5.0,
        radial_functions: int = 12,
        neighbours: float = 10.0,
        activation: str | Function = "tanh",
        invariant: str | None = None,
        **activation_options: Any,
    ) -> None:
        super().__init__()
        require_counts(hidden_channels=hidden_channels, num_layers=num_layers, radial_functions=radial_functions)
        if isinstance(radius, bool) or not isinstance(radius, int | float) or not 1 <= radius <= _MOST_RADIUS:
            raise ValueError(f"radius must be from 1 to {_MOST_RADIUS:g} Å, not {radius!r}")
        if callable(invariant):
            raise ValueError("invariant must be learned, norm, squared_norm, log_norm or inner_product")
        self.radius, self.radial_functions, self.width = float(radius), radial_functions, hidden_channels
        self.harmonics, self.embedding = Harmonics(degree), nn.Embedding(num_species, hidden_channels)
        sizes, share = self.harmonics.sizes, max(neighbours, 1.0) ** -0.5
        invariant = invariant or ("norm" if activation in OF_LENGTHS else "learned")
        self.messages, self.updates = nn.ModuleList(), nn.ModuleList()
        for depth in range(num_layers):
            f, options = copy.deepcopy((activation, activation_options))  # a module must not be shared
            sigma = GeneralisedActivation(hidden_channels, f, invariant, **options)
            self.messages.append(_Messages(hidden_channels, sizes, radial_functions, share, is_first=depth == 0))
            self.updates.append(_Update(hidden_channels, sizes, sigma))
        self.head = nn.Sequential(nn.Linear(hidden_channels, hidden_channels), nn.SiLU(), nn.Linear(hidden_channels, 1))

    def numbers_held(self, atoms: int, pairs: int) -> int:
        degrees, components = len(self.harmonics.sizes), sum(self.harmonics.sizes)
        return self.width * (len(self.messages) + 1) * (3 * degrees * pairs + 8 * components * atoms)

    def forward(self, species: Tensor, i: Tensor, j: Tensor, offsets: Tensor) -> Tensor:
        """[atoms], where `offsets` lead from the atoms i to their neighbours j."""
        geometry = self._geometry(len(species), i, j, offsets)
        x = _as_vectors(take_rows(self.embedding.weight, species), sum(self.harmonics.sizes))
        for messages, update in zip(self.messages, self.updates, strict=True):
            x = update(x + messages(x, geometry), geometry.own)
        return self.head(x[0])[:, 0]

    def _geometry(self, atoms: int, i: Tensor, j: Tensor, offsets: Tensor) -> _Geometry:
        squares = offsets.square().sum(1, keepdim=True)
        distance, orders = squares.sqrt(), torch.arange(self.radial_functions, device=i.device, dtype=offsets.dtype)
        envelope = (1 - squares / self.radius**2).clamp_min(0).square()
        # High orders are damped, so that the functions that are learned stay smooth.
        radial = torch.cos(torch.exp(distance / -_BOND_LENGTH) * (math.pi * orders)) * (envelope * (4 / (2 + orders)))
        sizes, each = self.harmonics.sizes, torch.arange(atoms, device=i.device)
        return _Geometry(
            radial,
            self.harmonics(offsets / distance)[..., None],
            receiver=Coupling(i, None, atoms, (sum(sizes),)),
            sender=Coupling(j, None, atoms, (sum(sizes),)),
            bond=Coupling(i, None, atoms, sizes),
            ends=Coupling(i, j, atoms, sizes),
            own=Coupling(each, each, atoms, sizes),
        )


class _Messages(nn.Module):
    """Σⱼ R(r) (⟨aᵢ, Y⟩ + ⟨bⱼ, Y⟩) Y + S(r) bⱼ, with Y the bond's harmonics, and a and b mixtures of the channels."""

    def __init__(self, width: int, sizes: tuple[int, ...], radial: int, share: float, is_first: bool) -> None:
        super().__init__()
        self.shape, self.share = (len(sizes), width), share
        # The first layer's input has only scalars.
        self.to_receiver, self.to_sender = (_Mixing(width, sizes[:1] if is_first else sizes) for _ in range(2))
        self.of_bond = nn.Linear(radial, len(sizes) * width, bias=False)
        self.of_sender = None if is_first else nn.Linear(radial, len(sizes) * width, bias=False)

    def forward(self, x: Tensor, geometry: _Geometry) -> Tensor:
        radial, y = geometry.radial, geometry.harmonics
        if self.of_sender is None:
            a, b = self.to_receiver(x[:1])[0], self.to_sender(x[:1])[0]
            along = (take_rows(a, geometry.receiver.i) + take_rows(b, geometry.sender.i))[:, None]
        else:
            b = self.to_sender(x)
            along = geometry.receiver.inner_products(self.to_receiver(x), y) + geometry.sender.inner_products(b, y)
        total = geometry.bond.weighted_sums(self.of_bond(radial).unflatten(1, self.shape) * along, y)
        if self.of_sender is not None:
            total = total + geometry.ends.weighted_sums(self.of_sender(radial).unflatten(1, self.shape), b)
        return self.share * total


class _Update(nn.Module):
    """Adds σ(u) to the vectors, and a function of the inner products ⟨u, v⟩ to the scalars; u and v are mixtures."""

    def __init__(self, width: int, sizes: tuple[int, ...], activation: GeneralisedActivation) -> None:
        super().__init__()
        self.to_u, self.to_v, self.activation = _Mixing(width, sizes), _Mixing(width, sizes), activation
        self.of_scalars = nn.Linear(width, 2 * width)
        self.of_products = nn.Linear(len(sizes) * width, 2 * width, bias=False)
        self.to_scalars = nn.Linear(2 * width, width, bias=False)
        self.to_invariants = nn.Linear(2 * width, len(sizes) * width) if activation.invariant == "learned" else None

    def forward(self, x: Tensor, own: Coupling) -> Tensor:
        u = self.to_u(x)
        products = own.inner_products(u, self.to_v(x))
        hidden = nn.functional.silu(self.of_scalars(x[0]) + self.of_products(products.flatten(1)))
        if self.to_invariants is None:
            invariants = self.activation.invariant_of(u, own.inner_products)
        else:
            invariants = self.to_invariants(hidden).view(products.shape).to(x.dtype)
        gated = own.weighted_sums(self.activation.gate_at(invariants), u)
        return x + gated + _as_vectors(self.to_scalars(hidden), len(x))


class _Mixing(nn.Module):
    """A matrix for each degree, on the channels of [components, atoms, channels]."""

    degrees: Tensor

    def __init__(self, width: int, sizes: tuple[int, ...]) -> None:
        super().__init__()
        self.maps = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in sizes)
        for weight in self.maps.parameters():
            nn.init.normal_(weight, std=width**-0.5)
        self.register_buffer("degrees", torch.repeat_interleave(torch.tensor(sizes)), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        weights = torch.stack([linear.weight for linear in self.maps])  # type: ignore[misc]
        return torch.bmm(x, take_rows(weights, self.degrees)).to(x.dtype)


def _as_vectors(scalars: Tensor, components: int) -> Tensor:
    return nn.functional.pad(scalars[None], (0, 0, 0, 0, 0, components - 1))
