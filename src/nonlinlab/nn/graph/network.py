"""The one network that every graph model shares."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from nonlinlab.linalg.segments import Membership
from nonlinlab.nn.graph.edge_list_layer import EdgeListLayer, build_layer
from nonlinlab.nn.graph.layer import ADJACENCIES, adjacency_matrix, batch_and_weights
from nonlinlab.nn.graph.normalisation import BatchNorm
from nonlinlab.nn.graph.pooling import POOLINGS, pool
from nonlinlab.nn.options import one_of, require_counts

_NORMS: dict[str, Callable[[int], nn.Module]] = {"none": nn.Identity, "layer": nn.LayerNorm, "batch": BatchNorm}


class GraphNetwork(nn.Module):
    """`num_layers` times layer, norm, dropout and residual; then pooling and a head.

    Args:
        layer: makes a `GraphLayer` or a PyG layer from its two widths and `layer_options`. A PyG layer is followed
            by the option `activation`, by default "relu", and the network widens with it if it has several heads.
        adjacency: "raw" or "normalised"; by default the layer's own. A PyG layer has only its own, which
            "prefer_normalised" leaves to it.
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
        self.pooling = one_of("pooling", pooling, POOLINGS)
        self.readout = one_of("readout", readout, ("last", "all"))
        self.residual, self.per_node = residual, per_node
        self.layers, widths = nn.ModuleList(), [in_channels]
        for _ in range(num_layers):
            made = build_layer(layer, widths[-1], hidden_channels, **layer_options)
            self.layers.append(made)
            widths.append(made.out_channels if isinstance(made, EdgeListLayer) else hidden_channels)
        self.adjacency = _adjacency_for(self.layers[0], adjacency)
        self.norms = nn.ModuleList(_NORMS[one_of("norm", norm, _NORMS)](width) for width in widths[1:])
        self.dropout = nn.Dropout(dropout)
        seen = widths[-1] if readout == "last" else sum(widths)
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
        if self.adjacency is None:
            graph: tuple[Any, ...] = edge_index, batch, edge_weight
        else:
            graph = adjacency_matrix(edge_index, edge_weight, x.shape[0], self.adjacency), batch
        states = [x]
        for depth, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            update = self.dropout(norm(layer(x, *graph)))
            x = x + update if self.residual and depth else update
            states = [*states, x] if self.readout == "all" else [x]
        return self.head(torch.cat(states, 1) if self.per_node else pool(states, batch, self.pooling))


def _adjacency_for(layer: nn.Module, asked: str | None) -> str | None:
    """The kind of matrix that the layer is given, or None if it takes the edges as they are."""
    if isinstance(layer, EdgeListLayer):
        if asked not in (None, "prefer_normalised"):
            name = type(layer.conv).__name__
            raise ValueError(
                f"{name} weighs neighbours in its own way and would ignore adjacency={asked}; set it to null"
            )
        return None
    kind = getattr(layer, "adjacency", "normalised") if asked is None else asked
    return one_of("adjacency", "normalised" if kind == "prefer_normalised" else kind, ADJACENCIES)
