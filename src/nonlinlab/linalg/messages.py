"""Sums of rectified messages, each from a neighbour and the edge that leads from it."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from nonlinlab.linalg.cpu import messages
from nonlinlab.linalg.indexing import add_rows, take_rows
from nonlinlab.linalg.sparse import SparseMatrix
from nonlinlab.linalg.tracing import is_traced


def rectified_messages(a: SparseMatrix, x: Tensor, features: Tensor, embedding: Tensor) -> Tensor:
    """Row i is Σⱼ aᵢⱼ relu(xⱼ + fᵢⱼ E). `features` has a row f for each entry of `a`, and E is `embedding`."""
    if x.element_size() < 4:
        return rectified_messages(a, x.float(), features, embedding).to(x.dtype)
    features, embedding = features.to(x.dtype), embedding.to(x.dtype)
    if x.is_cpu and not (is_traced() or features.requires_grad or a.values.requires_grad):
        return _Fused.apply(x, embedding, features, a.rows, a.columns, a.values)
    sent = (take_rows(x, a.columns) + features @ embedding).relu() * a.values.to(x.dtype)[:, None]
    return add_rows(torch.zeros_like(x), a.rows, sent)


class _Fused(torch.autograd.Function):
    """It keeps nothing for each edge and channel: the backward pass forms each message again."""

    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        return messages.gather(*inputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return *messages.gather_backward(grad, *ctx.saved_tensors), None, None, None, None
