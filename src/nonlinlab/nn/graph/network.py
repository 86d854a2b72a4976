"""The one network that every graph model shares."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from nonlinlab.linalg import elimination_ranks
from nonlinlab.linalg.segments import Membership, graph_index
from nonlinlab.nn.graph.diffusion import Diffusion
from nonlinlab.nn.graph.dropout import Dropout
from nonlinlab.nn.graph.edge_list_layer import EdgeListLayer, build_layer
from nonlinlab.nn.graph.encoding import FeatureEmbedding, RandomWalkEncoding
from nonlinlab.nn.graph.layer import ADJACENCIES, adjacency_matrix, batch_and_weights, for_entries, require_features
from nonlinlab.nn.graph.normalisation import BatchNorm
from nonlinlab.nn.graph.pooling import POOLINGS, pool
from nonlinlab.nn.graph.virtual_node import VirtualNode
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
        edge_channels: the width of `edge_attr`, for a layer with a parameter `edge_channels` or `edge_dim`.
        graph_channels: the width of `graph_attr`, which joins what the head sees.
        encoding: "random_walk" adds `walk_steps` features to each node.
        embed: map the input linearly to `hidden_channels` before the first layer.
        input_dropout: of the nodes' given features.
        diffusion: smooth the nodes' predictions over the graph; by default only after layers with a projector.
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
        edge_channels: int = 0,
        graph_channels: int = 0,
        encoding: str = "none",
        walk_steps: int = 16,
        virtual_node: bool = False,
        embed: bool = False,
        input_dropout: float = 0.0,
        diffusion: bool | None = None,
        **layer_options: Any,
    ) -> None:
        super().__init__()
        require_counts(hidden_channels=hidden_channels, num_layers=num_layers)
        self.pooling = one_of("pooling", pooling, POOLINGS)
        self.readout = one_of("readout", readout, ("last", "all"))
        self.residual, self.per_node = residual, per_node
        is_encoded = one_of("encoding", encoding, ("none", "random_walk")) != "none"
        self.encoding = RandomWalkEncoding(walk_steps) if is_encoded else None
        in_channels += walk_steps if is_encoded else 0
        self.embedding = FeatureEmbedding(in_channels, hidden_channels) if embed else None
        self.layers, widths = nn.ModuleList(), [hidden_channels if embed else in_channels]
        for _ in range(num_layers):
            made = build_layer(layer, widths[-1], hidden_channels, edge_channels, **layer_options)
            self.layers.append(made)
            widths.append(made.out_channels if isinstance(made, EdgeListLayer) else hidden_channels)
        self.adjacency = _adjacency_for(self.layers[0], adjacency)
        self.edge_channels, self.graph_channels = getattr(self.layers[0], "edge_channels", 0), graph_channels
        if virtual_node and num_layers == 1:
            raise ValueError(
                "a virtual node stands between two layers, so set num_layers to at least 2, or virtual_node=false"
            )
        self.virtual_nodes = nn.ModuleList(VirtualNode(width) for width in widths[1:-1] if virtual_node)
        self.norms = nn.ModuleList(_NORMS[one_of("norm", norm, _NORMS)](width) for width in widths[1:])
        self.input_dropout, self.dropout = Dropout(input_dropout), Dropout(dropout)
        seen = (widths[-1] if readout == "last" else sum(widths)) + graph_channels
        self.head = nn.Sequential()
        if one_of("head", head, ("linear", "mlp")) == "mlp":
            self.head.extend([nn.Linear(seen, hidden_channels), nn.ReLU(), self.dropout])
            seen = hidden_channels
        self.head.append(nn.Linear(seen, out_channels))
        if diffusion and not per_node:
            raise ValueError("diffusion smooths predictions for nodes, and these are for whole graphs")
        diffuses = per_node and self._layers_eliminate if diffusion is None else diffusion
        self.diffusion = Diffusion(out_channels) if diffuses else None

    @property
    def _layers_eliminate(self) -> bool:
        return getattr(self.layers[0], "eliminates", False)

    def takes(self, name: str) -> bool:
        return name != "edge_attr" or self.edge_channels > 0

    def node_inputs(self, edge_index: Tensor, num_nodes: int, edge_weight: Tensor | None) -> dict[str, Tensor]:
        """Inputs that no weight changes. Training asks for them once, for all graphs, and gives each batch its rows."""
        inputs = {}
        if self._layers_eliminate or self.diffusion is not None:
            inputs["ranks"] = elimination_ranks(edge_index, num_nodes)
        if self.encoding is not None:
            inputs["walks"] = self.encoding.walks(edge_index, num_nodes, edge_weight)
        return inputs

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        batch: Membership = None,
        edge_weight: Tensor | None = None,
        *,
        edge_attr: Tensor | None = None,
        graph_attr: Tensor | None = None,
        walks: Tensor | None = None,
        ranks: Tensor | None = None,
    ) -> Tensor:
        """[nodes, in_channels] to [graphs, out_channels]. `walks` and `ranks` are the `node_inputs`, if at hand."""
        batch, edge_weight = batch_and_weights(x, edge_index, batch, edge_weight)
        require_features(self, "edge_attr", edge_attr, edge_index.shape[1], self.edge_channels)
        if graph_attr is not None or self.graph_channels:
            owners, count = graph_index(x, batch)
            require_features(self, "graph_attr", graph_attr, count, self.graph_channels)
            graph_attr = graph_attr[owners] if self.per_node and graph_attr is not None else graph_attr
        x = self.input_dropout(x)
        if self.encoding is not None:
            x = self.encoding(x, self.encoding.walks(edge_index, x.shape[0], edge_weight) if walks is None else walks)
        if self.embedding is not None:
            x = self.dropout(self.embedding(x))
        states = self._states(x, edge_index, batch, edge_weight, edge_attr, ranks)
        seen = torch.cat(states, 1) if self.per_node else pool(states, batch, self.pooling)
        y = self.head(seen if graph_attr is None else torch.cat([seen, graph_attr], 1))
        if self.diffusion is None:
            return y
        return self.diffusion(y, adjacency_matrix(edge_index, edge_weight, x.shape[0], "raw", ranks).links)

    def _states(
        self,
        x: Tensor,
        edge_index: Tensor,
        batch: Membership,
        edge_weight: Tensor | None,
        edge_attr: Tensor | None,
        ranks: Tensor | None,
    ) -> list[Tensor]:
        """The nodes' features that the head reads."""
        if self.adjacency is None:
            graph: tuple[Any, ...] = edge_index, batch, edge_weight
        else:
            graph = adjacency_matrix(edge_index, edge_weight, x.shape[0], self.adjacency, ranks), batch
            edge_attr = None if edge_attr is None else for_entries(graph[0], edge_attr)
        of_edges = {} if edge_attr is None else {"edge_attr": edge_attr}
        states, virtual = [x], 0.0
        for depth, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            given = x
            if depth and self.virtual_nodes:
                given, virtual = self.virtual_nodes[depth - 1](x, virtual, batch)
            update = self.dropout(norm(layer(given, *graph, **of_edges)))
            follows_on = depth or (self.embedding is not None and update.shape[1] == x.shape[1])
            x = x + update if self.residual and follows_on else update
            states = [*states, x] if self.readout == "all" else [x]
        return states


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
