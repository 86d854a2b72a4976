"""Rectified messages on the CPU, one edge at a time."""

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
        for k in range(len(embedding)):
            feature = features[e, k]
            if feature != 0:
                for j in range(len(message)):
                    of_embedding[k, j] += feature * message[j]
