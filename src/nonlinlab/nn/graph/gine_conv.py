"""The GINE baseline."""

from torch import Tensor, nn

from nonlinlab.linalg import SparseMatrix
from nonlinlab.linalg.messages import rectified_messages
from nonlinlab.linalg.segments import Membership
from nonlinlab.nn.graph.encoding import embedding_table
from nonlinlab.nn.graph.layer import GraphLayer
from nonlinlab.nn.options import pointwise


class GINEConv(GraphLayer):
    """MLP(xᵢ + Σⱼ Aᵢⱼ relu(xⱼ + eᵢⱼ E)), with a hidden layer twice as wide as the output: Hu et al., 2020."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        edge_channels: int = 0,
        adjacency: str = "raw",
        activation: str = "relu",
    ) -> None:
        super().__init__(in_channels, out_channels, adjacency)
        self.edge_channels = edge_channels
        if edge_channels:
            self.edge_embedding = embedding_table(edge_channels, in_channels)
        self.mlp = nn.Sequential(
            nn.Linear(in_channels, 2 * out_channels), pointwise(activation), nn.Linear(2 * out_channels, out_channels)
        )

    def transform(self, x: Tensor, a: SparseMatrix, batch: Membership, edge_attr: Tensor | None = None) -> Tensor:
        if edge_attr is None:
            return self.mlp(x + a.multiply(x.relu()))
        return self.mlp(x + rectified_messages(a, x, edge_attr, self.edge_embedding))
