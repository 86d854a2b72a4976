"""A whole graph network from PyG or a user, behind `GraphNetwork`'s signature."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from nonlinlab.linalg.segments import Membership, graph_index
from nonlinlab.nn.graph.calling import Caller
from nonlinlab.nn.graph.layer import batch_and_weights
from nonlinlab.nn.graph.pooling import POOLINGS, pool
from nonlinlab.nn.options import one_of


class AnyGraphNetwork(nn.Module):
    """Gives `network` the inputs that its `forward` names, and refuses those that it would drop.

    Args:
        per_node: the output must have a row for each node. Otherwise such an output is pooled over each graph.
        pooling: "root" divides the sum by the square root of the number of nodes; or "mean", "sum", "max".
    """

    def __init__(self, network: nn.Module, per_node: bool, pooling: str = "root") -> None:
        super().__init__()
        self.network, self.caller = network, Caller(network)
        self.per_node, self.pooling = per_node, one_of("pooling", pooling, POOLINGS)

    def takes(self, name: str) -> bool:
        return self.caller.takes_anything or name in self.caller.named

    def forward(
        self, x: Tensor, edge_index: Tensor, batch: Membership = None, edge_weight: Tensor | None = None, **inputs: Any
    ) -> Tensor | dict[str, Tensor]:
        batch, edge_weight = batch_and_weights(x, edge_index, batch, edge_weight)
        output = self.caller(self.network, x, edge_index, batch, edge_weight=edge_weight, **inputs)
        if isinstance(output, Mapping):
            return {name: self._rows(value, f"output {name}", x, batch) for name, value in output.items()}
        return self._rows(output, "output", x, batch)

    def _rows(self, output: Any, label: str, x: Tensor, batch: Membership) -> Tensor:
        """The output with a row for each sample: a node, or a graph."""
        rows = output.shape[0] if isinstance(output, Tensor) and output.ndim else None
        if rows == (x.shape[0] if self.per_node else graph_index(x, batch)[1]):
            return output
        if rows == x.shape[0]:
            pooled = pool([output[..., None].flatten(1)], batch, self.pooling)
            return pooled.view(pooled.shape[0], *output.shape[1:])
        found = list(output.shape) if isinstance(output, Tensor) else f"a {type(output).__name__}"
        wanted = f"each of the {len(x)} nodes" + ("" if self.per_node else ", or for each graph")
        raise ValueError(f"{type(self.network).__name__}'s {label} must have a row for {wanted}, but is {found}")
