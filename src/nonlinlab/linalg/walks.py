"""The chances that a random walk is back at its start."""

import torch
from torch import Tensor

from nonlinlab.linalg.cpu import walks
from nonlinlab.linalg.dispatch import Operator
from nonlinlab.linalg.vmap_rules import one_by_one


def return_probabilities(edge_index: Tensor, num_nodes: int, steps: int, edge_weight: Tensor | None = None) -> Tensor:
    """[nodes, steps] in float32: the diagonals of P, P², …, where a step of P follows an edge as likely as |weight|.

    It has no gradient, and is computed on the host whatever the device.
    """
    weights = torch.ones_like(edge_index[0]) if edge_weight is None else edge_weight.detach().abs()
    return _RETURNS(edge_index, weights, num_nodes, steps)


def _returns(edge_index: Tensor, weights: Tensor, num_nodes: int, steps: int) -> Tensor:
    return walks.return_probabilities(edge_index.cpu(), weights.cpu(), num_nodes, steps).to(edge_index.device)


_RETURNS = Operator(
    "return_probabilities",
    _returns,
    fake=lambda edge_index, weights, num_nodes, steps: edge_index.new_empty(num_nodes, steps, dtype=torch.float32),
    vmap=one_by_one,
)
