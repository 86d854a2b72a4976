"""Normalisations of node features."""

import torch
import torch.distributed as dist
from torch import Tensor, nn

from nonlinlab.linalg.segments import Membership, graph_index, graph_sum

NORMALISATIONS = ("row", "graph", "none")


def normalise(x: Tensor, batch: Membership, over: str, eps: float) -> Tensor:
    """x / (‖x‖ + eps), with the norm of each row or the Frobenius norm of each graph."""
    if over == "none":
        return x
    size = torch.linalg.vector_norm(x, dim=1, keepdim=True)
    if over == "graph":
        index, count = graph_index(x, batch)
        squares = graph_sum(size.double().square(), index, count)
        size = torch.where(squares == 0, 0.0, squares.clamp_min(1e-300).sqrt()).to(x.dtype)[index]
    # An isolated node's row starts at exactly zero, where the gradient would be 1 / eps.
    return x * (size + eps).masked_fill(size == 0, torch.inf).reciprocal()


class BatchNorm(nn.BatchNorm1d):
    """Batch norm over the nodes of all ranks. torch's `SyncBatchNorm` refuses CPU tensors."""

    def forward(self, x: Tensor) -> Tensor:
        shared = dist.is_initialized() and dist.get_world_size() > 1
        if not self.training or (not shared and len(x) > 1):
            return super().forward(x)
        wide = x.double()
        sums = torch.stack([wide.new_full(x.shape[1:], len(x)), wide.sum(0), wide.square().sum(0)])
        count, total, squares = _SumOverRanks.apply(sums) if shared else sums
        mean = total / count
        variance = (squares / count - mean.square()).clamp_min(0)
        with torch.no_grad():
            self.get_buffer("num_batches_tracked").add_(1)
            unbiased = variance * count / (count - 1).clamp_min(1)
            for running, value in ((self.running_mean, mean), (self.running_var, unbiased)):
                assert running is not None and self.momentum is not None
                running.lerp_(value.to(running.dtype), self.momentum)
        return ((wide - mean) * (variance + self.eps).rsqrt()).to(x.dtype) * self.weight + self.bias


class _SumOverRanks(torch.autograd.Function):
    @staticmethod
    def forward(ctx: object, x: Tensor) -> Tensor:
        x = x.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(x)
        return x

    @staticmethod
    def backward(ctx: object, grad: Tensor) -> Tensor:
        return _SumOverRanks.apply(grad)
