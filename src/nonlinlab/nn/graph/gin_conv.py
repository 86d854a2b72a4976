"""The GIN baseline."""

import torch
from torch import Tensor, nn

from nonlinlab.linalg import SparseMatrix
from nonlinlab.linalg.segments import Membership
from nonlinlab.nn.graph.layer import GraphLayer
from nonlinlab.nn.options import pointwise


class GINConv(GraphLayer):
    """MLP((1 + ε) X + A X) with two layers and a learned ε: Xu et al., 2019."""

    def __init__(self, in_channels: int, out_channels: int, adjacency: str = "raw", activation: str = "relu") -> None:
        super().__init__(in_channels, out_channels, adjacency)
        self.epsilon = nn.Parameter(torch.zeros(()))
        self.first = nn.Linear(in_channels, out_channels)
        self.rest = nn.Sequential(pointwise(activation), nn.Linear(out_channels, out_channels), pointwise(activation))

    def transform(self, x: Tensor, a: SparseMatrix, batch: Membership) -> Tensor:
        z = nn.functional.linear(x, self.first.weight)
        return self.rest(torch.addcmul(a.multiply(z) + self.first.bias, z, 1 + self.epsilon))
