"""Normalisations of node features."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from nonlinlab.linalg.indexing import take_rows
from nonlinlab.linalg.segments import Membership, graph_index, graph_sum
from nonlinlab.linalg.tracing import is_traced, known

NORMALISATIONS = ("row", "graph", "none")


def normalise(x: Tensor, batch: Membership, over: str, eps: float) -> Tensor:
    """x / (‖x‖ + eps), with the norm of each row or the Frobenius norm of each graph."""
    if over == "none":
        return x
    graphs = graph_index(x, batch) if over == "graph" else None
    # The compiler fuses autograd's passes by itself, and torch.func refuses a Function of this quick kind.
    return x / (_sizes(x, graphs) + eps) if is_traced() else _Normalise.apply(x, graphs, eps)


def _sizes(x: Tensor, graphs: tuple[Tensor, int] | None) -> Tensor:
    size = torch.linalg.vector_norm(x, dim=1, keepdim=True)
    if graphs is None:
        return _without_zeros(size)
    return _without_zeros(_over_graph(size.double().square(), graphs)).sqrt().to(x.dtype)


def _without_zeros(size: Tensor) -> Tensor:
    # An isolated node's row starts at exactly zero, where the gradient would be 1 / eps. It gets none.
    return size.masked_fill(size.logical_not(), torch.inf)


class _Normalise(torch.autograd.Function):
    """With y = x / (s + eps), the gradient is ȳ / (s + eps) − y ⟨ȳ, y⟩ / s: half the passes that autograd makes."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, graphs: tuple[Tensor, int] | None, eps: float) -> Tensor:
        size = _sizes(x, graphs)
        divisor = size + eps
        y = x / divisor
        ctx.save_for_backward(y, size, divisor)
        ctx.graphs = graphs
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        y, size, divisor = ctx.saved_tensors
        along = (grad * y).sum(1, keepdim=True)
        if ctx.graphs is not None:
            along = _over_graph(along, ctx.graphs)
        return (grad / divisor).addcmul_(y, along / size, value=-1), None, None


def _over_graph(column: Tensor, graphs: tuple[Tensor, int]) -> Tensor:
    """For each node, the sum over its graph."""
    return take_rows(graph_sum(column, *graphs), graphs[0])


class BatchNorm(nn.BatchNorm1d):
    """Batch norm over the nodes of all ranks. torch's `SyncBatchNorm` refuses CPU tensors."""

    def forward(self, x: Tensor) -> Tensor:
        shared = dist.is_initialized() and dist.get_world_size() > 1
        if not self.training or (not shared and known(x.shape[0] > 1)):
            return super().forward(x)
        if x.ndim == 3:  # [samples, channels, length]
            return self.forward(x.mT.flatten(0, 1)).unflatten(0, x.mT.shape[:2]).mT
        wide = x.double()
        sums = torch.stack([wide.new_full(x.shape[1:], x.shape[0]), wide.sum(0), wide.square().sum(0)])
        count, total, squares = _SumOverRanks.apply(sums) if shared else sums
        mean = total / count
        variance = (squares / count - mean.square()).clamp_min(0)
        with torch.no_grad():
            batches = self.get_buffer("num_batches_tracked").add_(1)
            share = 1 / batches if self.momentum is None else self.momentum  # weight averaging asks for the plain mean
            unbiased = variance * count / (count - 1).clamp_min(1)
            for running, value in ((self.running_mean, mean), (self.running_var, unbiased)):
                assert running is not None
                running.lerp_(value.to(running.dtype), share)
        standardised = ((wide - mean) * (variance + self.eps).rsqrt()).to(x.dtype)
        return standardised * self.weight + self.bias if self.affine else standardised


def share_batch_statistics(network: nn.Module) -> None:
    """Put a `BatchNorm` with the same weights in the place of each of torch's, as PyG's networks have."""
    for parent in list(network.modules()):
        for name, old in parent.named_children():
            if type(old) is nn.BatchNorm1d and old.affine and old.track_running_stats:
                new = BatchNorm(old.num_features, old.eps, old.momentum)
                new.load_state_dict(old.state_dict(keep_vars=True), assign=True)
                parent.register_module(name, new)


class _SumOverRanks(torch.autograd.Function):
    @staticmethod
    def forward(ctx: object, x: Tensor) -> Tensor:
        x = x.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(x)
        return x

    @staticmethod
    def backward(ctx: object, grad: Tensor) -> Tensor:
        return _SumOverRanks.apply(grad)
