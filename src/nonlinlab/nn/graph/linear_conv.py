"""The linear baseline."""

from torch import Tensor, nn

from nonlinlab.linalg import SparseMatrix
from nonlinlab.linalg.segments import Membership
from nonlinlab.nn.graph.layer import GraphLayer, propagate


class LinearConv(GraphLayer):
    """A X Wᵀ: section XV.A of Diamond, "Learnable Global Layerwise Nonlinearities Without Activation Functions"."""

    def __init__(self, in_channels: int, out_channels: int, adjacency: str = "raw") -> None:
        super().__init__(in_channels, out_channels, adjacency)
        self.linear = nn.Linear(in_channels, out_channels, bias=False)

    def transform(self, x: Tensor, a: SparseMatrix, batch: Membership) -> Tensor:
        return propagate(a, x, self.linear)[0]
