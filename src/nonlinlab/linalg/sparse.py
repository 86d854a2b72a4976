"""A square sparse matrix that multiplies node features."""

from typing import Any

import torch
from torch import Tensor

from nonlinlab.linalg.dispatch import BACKENDS, Operator, choose_backend
from nonlinlab.linalg.links import Links
from nonlinlab.linalg.tracing import is_traced
from nonlinlab.linalg.vmap_rules import as_more_columns, one_by_one

Compressed = tuple[Tensor, Tensor, Tensor]
"""Where each row starts and the last ends; the entries' columns; their values in float64."""


class SparseMatrix:
    """`values[e]` at row `rows[e]`, column `columns[e]`; repeated entries add up.

    A product needs no memory for each edge and channel, as gathering messages would. Sums are kept in float64,
    so a float32 result does not depend on the order of a node's neighbours; an SVD would magnify that rounding.
    """

    def __init__(self, rows: Tensor, columns: Tensor, values: Tensor, size: int, ranks: Tensor | None = None) -> None:
        self.rows, self.columns, self.values, self.size = rows, columns, values, size
        self.ranks = ranks  # the nodes' `elimination_ranks`, if they are at hand
        # The compiler cannot trace `functools.cached_property`.
        self._transposed: SparseMatrix | None = None
        self._compressed: Compressed | None = None
        self._links: Links | None = None

    def __matmul__(self, x: Tensor) -> Tensor:
        return self.multiply(x)

    def multiply(self, x: Tensor) -> Tensor:
        """`self @ x`. `torch.compile` can trace this spelling, but `@` only between tensors."""
        if x.shape[0] != self.size:
            raise ValueError(f"the graph has {self.size} nodes, but x has {len(x)} rows")
        if x.element_size() < 4:
            return self.multiply(x.float()).to(x.dtype)
        if self.values.requires_grad:  # the operator takes the values as constants
            plain = BACKENDS["torch"]
            return plain.sparse_product(x, *plain.compress_rows(self.rows, self.columns, self.values, self.size))
        # Under vmap, a tensor does not tell whether it needs a gradient.
        needs_gradient = torch.is_grad_enabled() and (x.requires_grad or is_traced())
        transposed = self.transposed.compressed if needs_gradient else (None, None, None)
        return _PRODUCT(x, *self.compressed, *transposed, choose_backend(x))

    @property
    def transposed(self) -> "SparseMatrix":
        if self._transposed is None:
            self._transposed = SparseMatrix(self.columns, self.rows, self.values, self.size)
        return self._transposed

    @property
    def compressed(self) -> Compressed:
        if self._compressed is None:
            self._compressed = _COMPRESS(self.rows, self.columns, self.values, self.size, choose_backend(self.rows))
        return self._compressed

    @property
    def links(self) -> Links:
        if self._links is None:
            self._links = Links(self.columns, self.rows, self.values, self.size, self.ranks)
        return self._links


def _compress(rows: Tensor, columns: Tensor, values: Tensor, size: int, backend: str) -> Compressed:
    return BACKENDS[backend].compress_rows(rows, columns, values, size)


def _fake_compress(rows: Tensor, columns: Tensor, values: Tensor, size: int, backend: str) -> Compressed:
    starts = rows.new_empty(size + 1, dtype=torch.long)
    return starts, starts.new_empty(rows.shape), starts.new_empty(rows.shape, dtype=torch.float64)


def _refuse_learned_values(ctx: Any, inputs: tuple[Any, ...], output: Compressed) -> None:
    """Values that are mapped by vmap hide from `multiply` that they are learned."""
    if any(ctx.needs_input_grad):
        raise RuntimeError("under vmap, learned edge weights get their gradient only from torch.func.grad")


def _product(
    x: Tensor,
    starts: Tensor,
    columns: Tensor,
    values: Tensor,
    transposed_starts: Tensor | None,
    transposed_columns: Tensor | None,
    transposed_values: Tensor | None,
    backend: str,
) -> Tensor:
    """The transpose is there for the gradient, so that all layers share one."""
    return BACKENDS[backend].sparse_product(x, starts, columns, values)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _, *matrices, ctx.backend = inputs
    ctx.save_for_backward(*matrices)


def _gradient(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    matrices = ctx.saved_tensors
    return _PRODUCT(grad, *matrices[3:], *matrices[:3], ctx.backend), *[None] * 7


_COMPRESS = Operator("compress_rows", _compress, fake=_fake_compress, vmap=one_by_one, save=_refuse_learned_values)
_PRODUCT = Operator(
    "sparse_product",
    _product,
    fake=lambda x, *rest: x.new_empty(x.shape),
    vmap=as_more_columns,
    save=_save,
    gradient=_gradient,
)
