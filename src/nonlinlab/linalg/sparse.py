"""A square sparse matrix that multiplies node features."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from nonlinlab.linalg import cpu


class SparseMatrix:
    """`values[e]` at row `rows[e]`, column `columns[e]`; repeated entries add up.

    A product needs no memory for each edge and channel, as gathering messages would. Sums are kept in float64,
    so a float32 result does not depend on the order of a node's neighbours; an SVD would magnify that rounding.
    """

    def __init__(self, rows: Tensor, columns: Tensor, values: Tensor, size: int) -> None:
        self.rows, self.columns, self.values, self.size = rows, columns, values, size

    def __matmul__(self, x: Tensor) -> Tensor:
        if len(x) != self.size:
            raise ValueError(f"the graph has {self.size} nodes, but x has {len(x)} rows")
        if x.element_size() < 4:
            return (self @ x.float()).to(x.dtype)
        if x.is_cpu and not self.values.requires_grad:
            return _CompressedProduct.apply(x, self)
        return self.portable_product(x)

    def portable_product(self, x: Tensor) -> Tensor:
        order, starts = self._row_order
        columns, weights = self.columns[order], self.values[order].double()
        return embedding_bag(columns, x.double(), starts, mode="sum", per_sample_weights=weights).to(x.dtype)

    @cached_property
    def transposed(self) -> "SparseMatrix":
        return SparseMatrix(self.columns, self.rows, self.values, self.size)

    @cached_property
    def compressed(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return cpu.compress(self.rows, self.columns, self.values, self.size)

    @cached_property
    def _row_order(self) -> tuple[Tensor, Tensor]:
        rows, order = self.rows.sort(stable=True)
        return order, torch.searchsorted(rows, torch.arange(self.size, device=rows.device))


class _CompressedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: SparseMatrix) -> Tensor:
        ctx.matrix = matrix
        return cpu.sparse_product(*matrix.compressed, x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return ctx.matrix.transposed @ grad, None
