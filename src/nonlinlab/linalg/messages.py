"""Sums of messages, each from a neighbour and the edge that leads from it."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from nonlinlab.linalg.cpu import messages
from nonlinlab.linalg.indexing import add_rows, take_rows
from nonlinlab.linalg.sparse import SparseMatrix
from nonlinlab.linalg.tracing import can_fuse


def rectified_messages(a: SparseMatrix, x: Tensor, features: Tensor, embedding: Tensor) -> Tensor:
    """Row i is Σⱼ aᵢⱼ relu(xⱼ + fᵢⱼ E). `features` has a row f for each entry of `a`, and E is `embedding`."""
    _require_shape(x, a, embedding)
    if x.element_size() < 4:
        return rectified_messages(a, x.float(), features, embedding).to(x.dtype)
    features, embedding = features.to(x.dtype), embedding.to(x.dtype)
    if can_fuse(x, features, a.values):
        return _Rectified.apply(x, embedding, features, a.rows, a.columns, a.values)
    sent = (take_rows(x, a.columns) + features @ embedding).relu() * a.values.to(x.dtype)[:, None]
    return add_rows(torch.zeros_like(x), a.rows, sent)


def gated_messages(
    a: SparseMatrix, x: Tensor, gates: Tensor, gate_of: Tensor, features: Tensor, embedding: Tensor
) -> Tensor:
    """Row i is xᵢ + Σⱼ aᵢⱼ xⱼ ⊙ (gᵢⱼ + fᵢⱼ E), in at least float32. An entry's g is the row `gate_of` of `gates`."""
    _require_shape(x, a, embedding)
    wide = torch.promote_types(x.dtype, torch.float32)
    x, gates, embedding, features, values = (part.to(wide) for part in (x, gates, embedding, features, a.values))
    if can_fuse(x, features, values):
        return _Gated.apply(x, gates, embedding, features, gate_of, a.rows.long(), a.columns.long(), values)
    sent = take_rows(x, a.columns) * (take_rows(gates, gate_of) + features @ embedding) * values[:, None]
    return add_rows(x, a.rows, sent)


def _require_shape(x: Tensor, a: SparseMatrix, embedding: Tensor) -> None:
    """The kernels check no bounds along a row."""
    if x.shape != (a.size, embedding.shape[1]):
        raise ValueError(f"x must be [{a.size}, {embedding.shape[1]}], not {list(x.shape)}")


class _Rectified(torch.autograd.Function):
    """It keeps nothing for each edge and channel: the backward pass forms each message again."""

    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        return messages.gather(*inputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return *messages.gather_backward(grad, *ctx.saved_tensors), None, None, None, None


class _Gated(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        return messages.gather_gated(*inputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return *messages.gather_gated_backward(grad, *ctx.saved_tensors), *[None] * 5
