"""What a graph network does to the nodes' features before its first layer."""

import torch
from torch import Tensor, nn

from nonlinlab.linalg.walks import return_probabilities
from nonlinlab.nn.graph.normalisation import BatchNorm
from nonlinlab.nn.options import require_counts

_MOST_STEPS = 100
_MOST_DEVIATIONS = 3
_FEW_CHANNELS = 32


def embedding_table(channels: int, width: int) -> nn.Parameter:
    """Entries of variance 1, which suits one-hot rows. Many channels are mostly numbers, and get less."""
    return nn.Parameter(torch.randn(channels, width) * min(1.0, _FEW_CHANNELS / channels) ** 0.5)


class FeatureEmbedding(nn.Module):
    """A linear map. Its rows stand for categories, so they are a `table` and no `weight`, which Muon would take."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.table = embedding_table(in_channels, out_channels)
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, x, self.table)


class RandomWalkEncoding(nn.Module):
    """Appends the chances of return after 1 to `steps` steps, normalised over the batch: Dwivedi et al., 2022."""

    def __init__(self, steps: int) -> None:
        super().__init__()
        require_counts(walk_steps=steps)
        if steps > _MOST_STEPS:
            raise ValueError(f"walk_steps must be at most {_MOST_STEPS}, not {steps}")
        self.steps, self.norm = steps, BatchNorm(steps)

    def walks(self, edge_index: Tensor, num_nodes: int, edge_weight: Tensor | None) -> Tensor:
        return return_probabilities(edge_index, num_nodes, self.steps, edge_weight)

    def forward(self, x: Tensor, walks: Tensor) -> Tensor:
        # A ring that is rare in training has a tiny spread there, and would otherwise come in at 50 deviations.
        bounded = (self.norm(walks.to(x.dtype)) / _MOST_DEVIATIONS).tanh() * _MOST_DEVIATIONS
        # The chances are alike from step to step, so they add up. Together they weigh about as much as one feature.
        return torch.cat([x, bounded * (2 / self.steps)], 1)
