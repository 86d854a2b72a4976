"""Stock PyG layers, and others that take a list of edges, as layers of a `GraphNetwork`."""

import copy
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from nonlinlab.linalg.segments import Membership
from nonlinlab.nn.graph.calling import Caller
from nonlinlab.nn.graph.layer import GraphLayer
from nonlinlab.nn.options import pointwise

EDGE_WIDTHS = ("edge_channels", "edge_dim")  # what a constructor may call the width of `edge_attr`


class EdgeListLayer(nn.Module):
    """σ(conv(x, edge_index)). PyG's layers leave σ to the network, and most are linear without it."""

    def __init__(self, conv: nn.Module, in_channels: int, activation: str, edge_channels: int = 0) -> None:
        super().__init__()
        self.conv, self.activation, self.caller = conv, pointwise(activation), Caller(conv)
        self.edge_channels = edge_channels if "edge_attr" in self.caller.named else 0
        self.out_channels = self._measured_width(in_channels)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        batch: Membership = None,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
    ) -> Tensor:
        output = self.caller(self.conv, x, edge_index, batch, edge_weight=edge_weight, edge_attr=edge_attr)
        return self.activation(output)

    @torch.no_grad()
    def _measured_width(self, in_channels: int) -> int:
        """Options such as `heads` widen the output, each in its own way. A copy is tried, as a layer may cache."""
        weighted = "edge_weight" in self.caller.named or (self.caller.weights_are_features and not self.edge_channels)
        edges, weights = torch.tensor([[0, 1], [1, 0]]), torch.ones(2) if weighted else None
        features = torch.ones(2, self.edge_channels) if self.edge_channels else None
        return copy.deepcopy(self).eval()(torch.ones(2, in_channels), edges, None, weights, features).shape[1]


def build_layer(
    make: Callable[..., nn.Module], in_channels: int, out_channels: int, edge_channels: int = 0, **options: Any
) -> nn.Module:
    """The layer, in an `EdgeListLayer` if it needs one, which takes the option `activation` unless the layer does."""
    target, parameters = make.func if isinstance(make, partial) else make, inspect.signature(make).parameters
    activation = "identity" if "activation" in parameters else "relu"
    if activation == "relu" and isinstance(target, type) and _takes_edge_list(target):
        activation = options.pop("activation", activation)
    widths = {name: edge_channels for name in EDGE_WIDTHS if edge_channels and name in parameters}
    for name in widths:
        if (given := options.get(name) or getattr(make, "keywords", {}).get(name)) not in (None, edge_channels):
            raise ValueError(f"{name} is {given}, but the edges have {edge_channels} channels. Leave it out")
    layer = make(in_channels, out_channels, **options | widths)
    return EdgeListLayer(layer, in_channels, activation, edge_channels) if _takes_edge_list(type(layer)) else layer


def _takes_edge_list(kind: Any) -> bool:
    return not issubclass(kind, GraphLayer) and "edge_index" in inspect.signature(kind.forward).parameters
