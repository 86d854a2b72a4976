"""The one network that every graph model shares."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from nonlinlab.linalg.segments import Membership, graph_index, graph_sum
from nonlinlab.nn.graph.layer import ADJACENCIES, adjacency_matrix, batch_and_weights
from nonlinlab.nn.graph.normalisation import BatchNorm
from nonlinlab.nn.options import one_of, require_counts

_NORMS: dict[str, Callable[[int], nn.Module]] = {"none": nn.Identity, "layer": nn.LayerNorm, "batch": BatchNorm}
_POOLINGS = ("mean", "sum", "root", "max")


class GraphNetwork(nn.Module):
    """`num_layers` times layer, norm, dropout and residual; then pooling and a head.

    Args:
        layer: makes a `GraphLayer` from its two widths and `layer_options`.
        adjacency: "raw" or "normalised"; by default the layer's own.
        pooling: "root" divides the sum by the square root of the number of nodes.
        readout: the head sees the "last" layer's output, or "all": the input and every layer's output.
        head: "linear", or "mlp" with one hidden ReLU layer.
        per_node: skip the pooling, and give a row for each node.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        num_layers: int,
        layer: Callable[..., nn.Module],
        adjacency: str | None = None,
        pooling: str = "mean",
        residual: bool = False,
        norm: str = "none",
        dropout: float = 0.0,
        readout: str = "last",
        head: str = "linear",
        per_node: bool = False,
        **layer_options: Any,
    ) -> None:
        super().__init__()
        require_counts(hidden_channels=hidden_channels, num_layers=num_layers)
        self.pooling = one_of("pooling", pooling, _POOLINGS)
        self.readout = one_of("readout", readout, ("last", "all"))
        self.residual, self.per_node = residual, per_node
        widths = [in_channels] + [hidden_channels] * (num_layers - 1)
        self.layers = nn.ModuleList(layer(width, hidden_channels, **layer_options) for width in widths)
        own = getattr(self.layers[0], "adjacency", "normalised")
        self.adjacency = one_of("adjacency", own if adjacency is None else adjacency, ADJACENCIES)
        self.norms = nn.ModuleList(_NORMS[one_of("norm", norm, _NORMS)](hidden_channels) for _ in widths)
        self.dropout = nn.Dropout(dropout)
        seen = hidden_channels if readout == "last" else in_channels + num_layers * hidden_channels
        self.head = nn.Sequential()
        if one_of("head", head, ("linear", "mlp")) == "mlp":
            self.head.extend([nn.Linear(seen, hidden_channels), nn.ReLU(), self.dropout])
            seen = hidden_channels
        self.head.append(nn.Linear(seen, out_channels))

    def forward(
        self, x: Tensor, edge_index: Tensor, batch: Membership = None, edge_weight: Tensor | None = None
    ) -> Tensor:
        """[nodes, in_channels] to [graphs, out_channels]."""
        batch, edge_weight = batch_and_weights(x, edge_index, batch, edge_weight)
        a = adjacency_matrix(edge_index, edge_weight, len(x), self.adjacency)
        states = [x]
        for depth, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            update = self.dropout(norm(layer(x, a, batch)))
            x = x + update if self.residual and depth else update
            states = [*states, x] if self.readout == "all" else [x]
        return self.head(torch.cat(states, 1) if self.per_node else self._pool(states, *graph_index(x, batch)))

    def _pool(self, states: list[Tensor], index: Tensor, count: int) -> Tensor:
        reduce = _graph_max if self.pooling == "max" else graph_sum
        # Half precision stops counting at a few hundred nodes.
        pooled = torch.cat([reduce(x.float() if x.element_size() < 4 else x, index, count) for x in states], 1)
        if self.pooling in ("sum", "max"):
            return pooled
        sizes = graph_sum(pooled.new_ones(len(index), 1), index, count).clamp_min(1)
        return pooled / (sizes if self.pooling == "mean" else sizes.sqrt())


def _graph_max(x: Tensor, index: Tensor, count: int) -> Tensor:
    return x.new_zeros(count, x.shape[1]).scatter_reduce(0, index[:, None].expand_as(x), x, "amax", include_self=False)
