"""Smoothing of the nodes' predictions over their graph."""

import torch
from torch import Tensor, nn

from nonlinlab.linalg import projector
from nonlinlab.linalg.indexing import add_rows, take_rows
from nonlinlab.linalg.links import Links

_FIRST_MASS = 0.1
_PACE = 5  # lets a mass grow a hundredfold in a short run, where neighbours turn out to differ


class Diffusion(nn.Module):
    """m (m + I − Â)⁻¹ y, with Â = D^-½ (A + I) D^-½ and a learned mass m for each channel.

    This is personalised PageRank (Gasteiger et al., 2019), solved exactly by `projector`.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.growth = nn.Parameter(torch.zeros(channels))

    def forward(self, y: Tensor, links: Links) -> Tensor:
        """`links` are those of the raw adjacency matrix."""
        y, ends = y.to(self.growth.dtype), links.ends
        degrees = add_rows(links.scale.new_ones(y.shape[0]), ends.flatten(), links.scale.square().repeat(2))
        alpha, beta = ((links.scale * take_rows(degrees, end).rsqrt()).to(y.dtype)[:, None] for end in ends)
        mu = _FIRST_MASS**0.5 * (_PACE * self.growth).exp()
        entries = alpha.expand(-1, len(mu)), -beta.expand(-1, len(mu)), mu.expand_as(y)
        return projector(*entries, y, links.elimination)[1][:, len(mu) :]
