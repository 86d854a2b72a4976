"""A learnable global non-linearity, and the graph layer built on it."""

import math

import torch
from torch import Tensor, nn

from nonlinlab.linalg import SparseMatrix, spectral_map
from nonlinlab.linalg.segments import Membership
from nonlinlab.nn.graph_layer import GraphLayer, propagate
from nonlinlab.nn.normalisation import NORMALISATIONS, normalise
from nonlinlab.nn.options import one_of


class SpectralMap(nn.Module):
    """U f(Σ) Qᵀ for each graph, with f(σ) = σ (slope + gain · c / (σ²/N + c)); slope, gain and c are learned."""

    def __init__(self, shift: float = 0.1, slope: float = 0.0, gain: float = 1.0) -> None:
        super().__init__()
        if not shift > 0:
            raise ValueError(f"shift must be positive, not {shift}")
        self.log_shift = nn.Parameter(torch.tensor(math.log(shift)))
        self.slope = nn.Parameter(torch.tensor(float(slope)))
        self.gain = nn.Parameter(torch.tensor(float(gain)))

    def forward(self, m: Tensor, batch: Membership = None) -> Tensor:
        shift = self.log_shift.exp()
        return spectral_map(m, batch, shift=shift, gain=self.gain * shift, slope=self.slope)


class SpectralConv(GraphLayer):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        adjacency: str = "raw",
        normalisation: str = "row",
        spectral: bool = True,
        shift: float = 0.1,
        slope: float = 0.0,
        post: bool = False,
    ) -> None:
        super().__init__(in_channels, out_channels, adjacency)
        self.normalisation = one_of("normalisation", normalisation, NORMALISATIONS)
        self.own = nn.Linear(in_channels, out_channels)
        self.neighbours = nn.Linear(in_channels, out_channels, bias=False)
        self.map = SpectralMap(shift, slope) if spectral else None
        self.post = post

    def transform(self, x: Tensor, a: SparseMatrix, batch: Membership) -> Tensor:
        m = normalise(self.own(x) + propagate(a, x, self.neighbours.weight)[0], batch, self.normalisation, 1e-6)
        y = m if self.map is None else self.map(m, batch)
        return normalise(y, batch, "row", 1e-6) if self.post else y
