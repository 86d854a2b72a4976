"""A learnable global non-linearity, and the graph layer built on it."""

import math

import torch
from torch import Tensor, nn

from nonlinlab.linalg import SparseMatrix, spectral_map
from nonlinlab.linalg.segments import Membership
from nonlinlab.nn.diagnostics import ActivationShape, Decomposition, report
from nonlinlab.nn.graph.layer import GraphLayer, propagate
from nonlinlab.nn.graph.normalisation import normalise
from nonlinlab.nn.options import one_of


class SpectralMap(nn.Module):
    """U f(Σ) Qᵀ for each graph, with f(σ) = σ (slope + gain · c / (σ²/N + c)); slope, gain and c are learned."""

    def __init__(self, shift: float = 0.1, slope: float = 1.0, gain: float = 1.0) -> None:
        super().__init__()
        if not shift > 0:
            raise ValueError(f"shift must be positive, not {shift}")
        self.log_shift = nn.Parameter(torch.tensor(math.log(shift)))
        self.slope = nn.Parameter(torch.tensor(float(slope)))
        self.gain = nn.Parameter(torch.tensor(float(gain)))

    def forward(self, m: Tensor, batch: Membership = None) -> Tensor:
        report(self, Decomposition(m, batch))
        return self._map(m, batch)

    def activation_shape(self, like: Tensor) -> ActivationShape:
        sigma = torch.linspace(0.01, 1, 61).to(like)
        return ActivationShape("σ/√N", sigma, self._map(sigma[:, None, None], None).flatten() / sigma)

    def _map(self, m: Tensor, batch: Membership) -> Tensor:
        shift = self.log_shift.exp()
        return spectral_map(m, batch, shift=shift, gain=self.gain * shift, slope=self.slope)


class SpectralConv(GraphLayer):
    """(U f(Σ) Qᵀ) ⊙ (X Gᵀ + c), where UΣQᵀ is each graph's M = norm(X Sᵀ + A X Wᵀ + b).

    There is no pointwise activation. The map tells a node how its neighbourhood stands within its graph, and the
    product lets that meet the node's own features. Row normalisation keeps every σ²/N between 0 and 1.

    Args:
        svd: "none" takes M in place of U f(Σ) Qᵀ, and keeps all else.
    """

    def __init__(
        self, in_channels: int, out_channels: int, adjacency: str = "raw", shift: float = 0.1, svd: str = "stable"
    ) -> None:
        super().__init__(in_channels, out_channels, adjacency)
        self.own = nn.Linear(in_channels, out_channels)
        self.neighbours = nn.Linear(in_channels, out_channels, bias=False)
        self.factor = nn.Linear(in_channels, out_channels)
        self.map = SpectralMap(shift) if one_of("svd", svd, ("stable", "none")) == "stable" else None

    def transform(self, x: Tensor, a: SparseMatrix, batch: Membership) -> Tensor:
        m = normalise(self.own(x) + propagate(a, x, self.neighbours)[0], batch, "row", 1e-6)
        return (m if self.map is None else self.map(m, batch)) * self.factor(x)
