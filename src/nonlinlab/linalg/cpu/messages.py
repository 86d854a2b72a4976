"""Rectified and gated messages on the CPU, one edge at a time."""

import numpy as np
import torch
from torch import Tensor

from nonlinlab.linalg.cpu.compilation import array, helper, kernel


def gather(x: Tensor, embedding: Tensor, features: Tensor, rows: Tensor, columns: Tensor, values: Tensor) -> Tensor:
    out = x.new_zeros(x.shape)
    if not _gather(*map(array, (x, embedding, features, rows.long(), columns.long(), values.to(x.dtype), out))):
        raise IndexError(f"edge_index names a node outside 0 to {len(x) - 1}")
    return out


def gather_backward(
    grad: Tensor, x: Tensor, embedding: Tensor, features: Tensor, rows: Tensor, columns: Tensor, values: Tensor
) -> tuple[Tensor, Tensor]:
    """The gradients of x and of the embedding."""
    results = torch.zeros(x.shape, dtype=x.dtype), torch.zeros(embedding.shape, dtype=x.dtype)
    _scatter(*map(array, (grad, x, embedding, features, rows.long(), columns.long(), values.to(x.dtype), *results)))
    return results


def gather_gated(x: Tensor, *inputs: Tensor) -> Tensor:
    out = x.clone(memory_format=torch.contiguous_format)
    if not _gather_gated(*map(array, (x, *inputs, out))):
        raise IndexError(f"edge_index names a node outside 0 to {len(x) - 1}")
    return out


def gather_gated_backward(grad: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
    """The gradients of x, of the gates and of the embedding."""
    results = grad.clone(memory_format=torch.contiguous_format), *(part.new_zeros(part.shape) for part in inputs[1:3])
    _scatter_gated(*map(array, (grad, *inputs, *results)))
    return results


@helper
def _add_to_embedding(of_embedding: np.ndarray, grad: np.ndarray, features: np.ndarray, e: int) -> None:
    for k in range(len(of_embedding)):
        feature = features[e, k]
        if feature != 0:
            for j in range(len(grad)):
                of_embedding[k, j] += feature * grad[j]


@helper
def _form(message: np.ndarray, x: np.ndarray, node: int, embedding: np.ndarray, features: np.ndarray, e: int) -> None:
    for j in range(len(message)):
        message[j] = x[node, j]
    for k in range(len(embedding)):
        feature = features[e, k]
        if feature != 0:  # most are one-hot
            for j in range(len(message)):
                message[j] += feature * embedding[k, j]


@kernel
def _gather(
    x: np.ndarray,
    embedding: np.ndarray,
    features: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> bool:
    message, zero = np.empty(x.shape[1], x.dtype), x.dtype.type(0)
    for e in range(len(rows)):
        row, column, value = rows[e], columns[e], values[e]
        if not (0 <= row < len(x) and 0 <= column < len(x)):
            return False
        _form(message, x, column, embedding, features, e)
        for j in range(len(message)):
            out[row, j] += value * (zero if message[j] <= 0 else message[j])
    return True


@kernel
def _scatter(
    grad: np.ndarray,
    x: np.ndarray,
    embedding: np.ndarray,
    features: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    of_x: np.ndarray,
    of_embedding: np.ndarray,
) -> None:
    message, zero = np.empty(x.shape[1], x.dtype), x.dtype.type(0)
    for e in range(len(rows)):
        row, column, value = rows[e], columns[e], values[e]
        _form(message, x, column, embedding, features, e)
        for j in range(len(message)):
            passed = value * grad[row, j]
            message[j] = zero if message[j] <= 0 else passed
        for j in range(len(message)):
            of_x[column, j] += message[j]
        _add_to_embedding(of_embedding, message, features, e)


@kernel
def _gather_gated(
    x: np.ndarray,
    gates: np.ndarray,
    embedding: np.ndarray,
    features: np.ndarray,
    gate_of: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> bool:
    gate = np.empty(x.shape[1], x.dtype)
    for e in range(len(rows)):
        row, column, value = rows[e], columns[e], values[e]
        if not (0 <= row < len(x) and 0 <= column < len(x)):
            return False
        _form(gate, gates, gate_of[e], embedding, features, e)
        for j in range(len(gate)):
            out[row, j] += value * gate[j] * x[column, j]
    return True


@kernel
def _scatter_gated(
    grad: np.ndarray,
    x: np.ndarray,
    gates: np.ndarray,
    embedding: np.ndarray,
    features: np.ndarray,
    gate_of: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    of_x: np.ndarray,
    of_gates: np.ndarray,
    of_embedding: np.ndarray,
) -> None:
    gate = np.empty(x.shape[1], x.dtype)
    for e in range(len(rows)):
        row, column, value, own = rows[e], columns[e], values[e], gate_of[e]
        _form(gate, gates, own, embedding, features, e)
        for j in range(len(gate)):
            passed = value * grad[row, j]
            of_x[column, j] += passed * gate[j]
            gate[j] = passed * x[column, j]
        for j in range(len(gate)):
            of_gates[own, j] += gate[j]
        _add_to_embedding(of_embedding, gate, features, e)
