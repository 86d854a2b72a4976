"""A node that is joined to all of a graph's others."""

from torch import Tensor, nn

from nonlinlab.linalg.indexing import take_rows
from nonlinlab.linalg.segments import Membership, graph_index
from nonlinlab.nn.graph.pooling import pool


class VirtualNode(nn.Module):
    """One update of it (Gilmer et al., 2017): it hears the mean of its graph's nodes, and each of those hears it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(channels, channels), nn.ReLU(), nn.Linear(channels, channels))

    def forward(self, x: Tensor, state: Tensor | float, batch: Membership) -> tuple[Tensor, Tensor]:
        """What the next layer gets for x, and the new state, with a row for each graph."""
        updated = state + self.mlp(state + pool([x], batch, "mean"))
        return x + take_rows(updated, graph_index(x, batch)[0]), updated
