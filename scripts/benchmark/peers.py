"""The operator as a competent user of torch would write it."""

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch_geometric.utils import to_dense_batch


def svd(x: Tensor) -> Tensor:
    u, s, _ = torch.linalg.svd(x, full_matrices=False)
    return pad(u * s[..., None, :], (0, x.shape[-1] - s.shape[-1]))


def gram_eigh(x: Tensor) -> Tensor:
    return x @ torch.linalg.eigh(x.mT @ x).eigenvectors.flip(-1)


def padded(function, x: Tensor, batch: Tensor) -> Tensor:
    dense, present = to_dense_batch(x, batch)
    return function(dense)[present]


def looped(function, x: Tensor, batch: Tensor) -> Tensor:
    return torch.cat([function(graph) for graph in x.split(batch.bincount().tolist())])
