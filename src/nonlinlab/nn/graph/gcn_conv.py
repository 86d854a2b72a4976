"""The GCN baseline."""

from torch import Tensor, nn

from nonlinlab.linalg import SparseMatrix
from nonlinlab.linalg.segments import Membership
from nonlinlab.nn.graph.layer import GraphLayer, propagate
from nonlinlab.nn.options import pointwise


class GCNConv(GraphLayer):
    """σ(A X Wᵀ + b): Kipf and Welling, 2016. With a raw A and no bias it is the DiagonalizeGNN paper's baseline."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        adjacency: str = "normalised",
        activation: str = "relu",
        bias: bool = True,
    ) -> None:
        super().__init__(in_channels, out_channels, adjacency)
        self.linear = nn.Linear(in_channels, out_channels, bias=bias)
        self.activation = pointwise(activation)
        nn.init.xavier_uniform_(self.linear.weight)
        if bias:
            nn.init.zeros_(self.linear.bias)

    def transform(self, x: Tensor, a: SparseMatrix, batch: Membership) -> Tensor:
        return self.activation(propagate(a, x, self.linear)[0])
