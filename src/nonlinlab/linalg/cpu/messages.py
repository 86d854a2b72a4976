"""Rectified and gated messages on the CPU, one edge at a time.

Each thread goes through all edges, and adds only to the rows that it owns.
"""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from nonlinlab.linalg.cpu.compilation import array, helper
from nonlinlab.linalg.cpu.threads import owns, threaded


def gather(x: Tensor, embedding: Tensor, features: Tensor, rows: Tensor, columns: Tensor, values: Tensor) -> Tensor:
    out = x.new_zeros(x.shape)
    if _gather(*map(array, (x, embedding, features, rows.long(), columns.long(), values.to(x.dtype), out))):
        raise IndexError(f"edge_index names a node outside 0 to {len(x) - 1}")
    return out


def gather_backward(
    grad: Tensor, x: Tensor, embedding: Tensor, features: Tensor, rows: Tensor, columns: Tensor, values: Tensor
) -> tuple[Tensor, Tensor]:
    """The gradients of x and of the embedding."""
    of_x, edges = x.new_zeros(x.shape), (rows.long(), columns.long(), values.to(x.dtype))
    parts = _scatter(*map(array, (grad, x, embedding, features, *edges, of_x)))
    return of_x, torch.from_numpy(parts.sum(0))


def gather_gated(x: Tensor, *inputs: Tensor) -> Tensor:
    out = x.clone(memory_format=torch.contiguous_format)
    if _gather_gated(*map(array, (x, *inputs, out))):
        raise IndexError(f"edge_index names a node outside 0 to {len(x) - 1}")
    return out


def gather_gated_backward(grad: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
    """The gradients of x, of the gates and of the embedding."""
    results = grad.clone(memory_format=torch.contiguous_format), inputs[1].new_zeros(inputs[1].shape)
    parts = _scatter_gated(*map(array, (grad, *inputs, *results)))
    return *results, torch.from_numpy(parts.sum(0))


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


@threaded
def _gather(
    workers: int,
    x: np.ndarray,
    embedding: np.ndarray,
    features: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> int:
    """Not 0 if an edge is out of bounds."""
    outside, zero = 0, x.dtype.type(0)
    for worker in prange(workers):
        message = np.empty(x.shape[1], x.dtype)
        for e in range(len(rows)):
            row, column, value = rows[e], columns[e], values[e]
            if not (0 <= row < len(x) and 0 <= column < len(x)):
                outside += 1
            elif owns(row, len(x), worker, workers):
                _form(message, x, column, embedding, features, e)
                for j in range(len(message)):
                    out[row, j] += value * (zero if message[j] <= 0 else message[j])
    return outside


@threaded
def _scatter(
    workers: int,
    grad: np.ndarray,
    x: np.ndarray,
    embedding: np.ndarray,
    features: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    of_x: np.ndarray,
) -> np.ndarray:
    """Each thread's part of the embedding's gradient."""
    parts, zero = np.zeros((workers, len(embedding), x.shape[1]), x.dtype), x.dtype.type(0)
    for worker in prange(workers):
        message, of_embedding = np.empty(x.shape[1], x.dtype), parts[worker]
        for e in range(len(rows)):
            row, column, value = rows[e], columns[e], values[e]
            if owns(column, len(x), worker, workers):
                _form(message, x, column, embedding, features, e)
                for j in range(len(message)):
                    passed = value * grad[row, j]
                    message[j] = zero if message[j] <= 0 else passed
                for j in range(len(message)):
                    of_x[column, j] += message[j]
                _add_to_embedding(of_embedding, message, features, e)
    return parts


@threaded
def _gather_gated(
    workers: int,
    x: np.ndarray,
    gates: np.ndarray,
    embedding: np.ndarray,
    features: np.ndarray,
    gate_of: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> int:
    """Not 0 if an edge is out of bounds."""
    outside = 0
    for worker in prange(workers):
        gate = np.empty(x.shape[1], x.dtype)
        for e in range(len(rows)):
            row, column, value = rows[e], columns[e], values[e]
            if not (0 <= row < len(x) and 0 <= column < len(x)):
                outside += 1
            elif owns(row, len(x), worker, workers):
                _form(gate, gates, gate_of[e], embedding, features, e)
                for j in range(len(gate)):
                    out[row, j] += value * gate[j] * x[column, j]
    return outside


@threaded
def _scatter_gated(
    workers: int,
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
) -> np.ndarray:
    """Each thread's part of the embedding's gradient."""
    parts = np.zeros((workers, len(embedding), x.shape[1]), x.dtype)
    for worker in prange(workers):
        gate, of_embedding = np.empty(x.shape[1], x.dtype), parts[worker]
        for e in range(len(rows)):
            row, column, value, own = rows[e], columns[e], values[e], gate_of[e]
            if owns(column, len(x), worker, workers):
                _form(gate, gates, own, embedding, features, e)
                for j in range(len(gate)):
                    of_x[column, j] += value * grad[row, j] * gate[j]
            if owns(own, len(gates), worker, workers):
                for j in range(len(gate)):
                    gate[j] = value * grad[row, j] * x[column, j]
                for j in range(len(gate)):
                    of_gates[own, j] += gate[j]
                _add_to_embedding(of_embedding, gate, features, e)
    return parts
