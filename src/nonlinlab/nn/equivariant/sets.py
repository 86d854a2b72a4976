"""The network for sets of vectors, whose layer is a gated complex spectral map."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from nonlinlab.linalg import spectral_map
from nonlinlab.nn.equivariant.activation import Function, GeneralisedActivation
from nonlinlab.nn.options import one_of, require_counts

_INVARIANTS = 6
_WIDEST_LOGARITHM = 4.0  # of an amplitude; unbounded ones overflow
_TINY = 1e-24  # keeps the direction of a zero vector finite


class EquivariantSet(nn.Module):
    """From [samples, n, K] to vectors or invariants, for any n and K. A zero vector counts as absent.

    Each vector has a state, which sets two gates. A layer is gate, spectral map, gate: with M = X G₁, it gives
    W = unit(M (MᴴM + I)⁻¹) G₂. The states then learn from the inner products of X and W. All of it commutes with U(n),
    and with any order of the vectors.

    Args:
        out_channels: the number of outputs, which no order changes; or None for a vector for each of the input's.
        scalar_channels: the width of `scalars`, which every state starts from.
        svd: "none" takes M in place of its spectral map.
        free_phases: each vector's phase means nothing, as for a user's channel. The output is then W itself, and
            otherwise a mixture of W, X and the mean of X.
        activation: the gate f of `GeneralisedActivation`, which also takes `activation_options`.
    """

    def __init__(
        self,
        hidden_channels: int,
        num_layers: int,
        out_channels: int | None = None,
        scalar_channels: int = 0,
        svd: str = "stable",
        free_phases: bool = False,
        invariant_output: bool = False,
        activation: str | Function = "sigmoid",
        **activation_options: Any,
    ) -> None:
        super().__init__()
        require_counts(hidden_channels=hidden_channels, num_layers=num_layers)
        if (out_channels is None and invariant_output) or (out_channels is not None and free_phases):
            raise ValueError("invariant_output needs out_channels, and free_phases must have none")
        if activation_options.get("invariant") == "inner_product":
            raise ValueError("a set's vectors have no partner, so invariant must be norm, squared_norm or log_norm")
        self.has_map, self.free_phases = one_of("svd", svd, ("stable", "none")) == "stable", free_phases
        self.width, self.scalar_channels, self.is_pooled = hidden_channels, scalar_channels, out_channels is not None
        self.start = nn.Linear(scalar_channels, hidden_channels) if scalar_channels else None
        seen = hidden_channels + _INVARIANTS + (0 if free_phases else 3)
        self.updates = nn.ModuleList(_Update(seen, hidden_channels) for _ in range(num_layers))
        options = (copy.deepcopy((activation, activation_options)) for _ in range(num_layers + 1))
        self.activations = nn.ModuleList(GeneralisedActivation(2, f, **rest) for f, rest in options)
        self.gains = [1 / sigma.typical_gate() for sigma in self.activations]  # type: ignore[operator]
        self.amplitudes = nn.Linear(hidden_channels, 2)
        self.amplitudes.weight.data *= 0.1
        self.invariant_output = invariant_output
        self.head = None
        if not free_phases:
            self.head = nn.Linear(hidden_channels, (out_channels or 1) * (1 if invariant_output else 3))

    def forward(self, x: Tensor, scalars: Tensor | None = None) -> Tensor:
        if x.ndim != 3:
            raise ValueError(f"x must be [samples, n, vectors], not {list(x.shape)}")
        if (x[:, 0, :0] if scalars is None else scalars).shape != (len(x), self.scalar_channels):
            raise ValueError(f"this network takes {self.scalar_channels} scalars for each sample")
        lengths = _squares(x).sum(1)
        present = (lengths != 0).to(lengths.dtype)
        shares = present / present.sum(1, keepdim=True).clamp_min(1)
        state = lengths.new_zeros(*lengths.shape, self.width)
        if self.start is not None:
            state = state + self.start(scalars)[:, None]
        *hidden, last = range(len(self.activations))
        for depth in hidden:
            invariants = self._invariants(x, *self._layer(depth, x, state, shares), lengths, shares)
            state = state + self.updates[depth](torch.cat([state, invariants], 2), shares)
        if self.head is not None and self.invariant_output:
            return self.head((shares[:, None] @ state)[:, 0])
        directions, gates = self._layer(last, x, state, shares)
        if self.head is None:
            return directions * (gates * shares.sqrt())[:, None]
        return self._mixed(x, directions * gates[:, None], self.head(state).to(lengths.dtype), present, shares)

    def _layer(self, depth: int, x: Tensor, state: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
        """W, as unit columns and their gates."""
        logarithms = _WIDEST_LOGARITHM * torch.tanh(self.amplitudes(state).to(shares.dtype) / _WIDEST_LOGARITHM)
        # σ acts on a vector through its length alone, so one component stands for it.
        gates = self.activations[depth](logarithms.exp()[:, :, None])[:, :, 0] * self.gains[depth]
        first, second = gates.unbind(2)
        m, rows = x * (first * shares.sqrt())[:, None], x.shape[1]
        if self.has_map:
            m = spectral_map(m, shift=1 / rows, gain=1 / rows)
        return m * (_squares(m).sum(1, keepdim=True) + _TINY).rsqrt(), second

    def _invariants(self, x: Tensor, directions: Tensor, gates: Tensor, lengths: Tensor, shares: Tensor) -> Tensor:
        """[samples, K, …]. With W scaled to unit power, they say how much of W each xₖ meets, in wₖ and in the rest."""
        with torch.autocast(x.device.type, enabled=False):
            overlaps, powers = _squares(x.mH @ directions), gates.square() * shares
            total = powers.sum(1, keepdim=True) + _TINY
            met = overlaps * (powers / total)[:, None]
            own = met.diagonal(dim1=1, dim2=2)
            others = met * (1 - torch.eye(x.shape[2], dtype=met.dtype, device=x.device))
            along = overlaps.diagonal(dim1=1, dim2=2)
            sizes = [lengths, along, own, others.sum(2), others.sum(1), gates.square() / total]
            invariants = torch.stack(sizes, 2).log1p() / 2
            if self.free_phases:
                return invariants
            with_mean = (x.mH @ (x @ shares[..., None].to(x.dtype)))[..., 0]
            parts = with_mean.real, with_mean.imag if x.is_complex() else torch.zeros_like(with_mean), shares
            return torch.cat([invariants, torch.stack(parts, 2).asinh()], 2)

    def _mixed(self, x: Tensor, w: Tensor, weights: Tensor, present: Tensor, shares: Tensor) -> Tensor:
        mean = (x * shares[:, None]).sum(2, keepdim=True) * present[:, None]
        terms = zip((w, x, mean), weights.chunk(3, 2), strict=True)
        if not self.is_pooled:
            return torch.stack([vectors * weight.mT for vectors, weight in terms]).sum(0)
        return torch.stack([vectors @ (weight * shares[..., None]).to(x.dtype) for vectors, weight in terms]).sum(0)


class _Update(nn.Module):
    """A hidden layer that sees each vector's own values, and their mean over the set."""

    def __init__(self, seen: int, width: int) -> None:
        super().__init__()
        self.own, self.mean = nn.Linear(seen, 2 * width), nn.Linear(seen, 2 * width, bias=False)
        self.out = nn.Linear(2 * width, width)

    def forward(self, values: Tensor, shares: Tensor) -> Tensor:
        return self.out(nn.functional.silu(self.own(values) + self.mean(shares[:, None] @ values)))


def _squares(x: Tensor) -> Tensor:
    return (x * x.conj()).real
