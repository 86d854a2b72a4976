"""Inner products and weighted sums of vectors, over pairs of rows, with derivatives of every order.

Vectors are [components, rows, channels], and the components fall into groups, each of which is one vector. All
operations here are partial derivatives of the one form Σ w[pair, group] · ⟨a[group, i], b[group, j]⟩, so their own
derivatives are these operations again.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nonlinlab.linalg.cpu import couplings as kernels
from nonlinlab.linalg.cpu.compilation import array
from nonlinlab.linalg.cpu.lanes import OWN_WIDTH
from nonlinlab.linalg.indexing import add_rows, take_rows
from nonlinlab.linalg.tracing import can_fuse

_W, _A, _B = range(3)


@dataclass(frozen=True)
class Coupling:
    """Pairs of a row `i` of a and a row `j` of b, both from 0 to below `rows`. Nothing checks that.

    Without `j`, b has a row for each pair and one channel, which serves for all. `sizes` are those of the groups.
    """

    i: Tensor
    j: Tensor | None
    rows: int
    sizes: tuple[int, ...]

    def inner_products(self, a: Tensor, b: Tensor) -> Tensor:
        """[pairs, groups, channels]."""
        if self._is_fused(a):
            return _Partial.apply(self, _W, a, b.to(a.dtype))
        products = _rows(a, self.i) * self._of_pairs(b)
        return torch.stack([group.sum(1) for group in products.split(self.sizes, 1)], 1)

    def weighted_sums(self, w: Tensor, b: Tensor) -> Tensor:
        """Each row i gets Σ w[pair] · b[j], over its pairs."""
        if self._is_fused(b if self.j is not None else w):
            return _Partial.apply(self, _A, w.to(b.dtype), b)
        groups = zip(w.split(1, 1), self._of_pairs(b).split(self.sizes, 1), strict=True)
        terms = torch.cat([weight * group for weight, group in groups], 1)
        return add_rows(terms.new_zeros(self.rows, *terms.shape[1:]), self.i, terms).transpose(0, 1)

    def _of_pairs(self, b: Tensor) -> Tensor:
        return b.transpose(0, 1) if self.j is None else _rows(b, self.j)

    def _is_fused(self, x: Tensor) -> bool:
        return can_fuse(x) and x.element_size() >= 4 and x.shape[2] % OWN_WIDTH == 0


def _rows(vectors: Tensor, index: Tensor) -> Tensor:
    return take_rows(vectors.transpose(0, 1), index)


class _Partial(torch.autograd.Function):
    """The derivative by one of w, a and b, from the other two."""

    @staticmethod
    def forward(ctx: Any, coupling: Coupling, by: int, first: Tensor, second: Tensor) -> Tensor:
        ctx.coupling, ctx.by = coupling, by
        ctx.save_for_backward(first, second)
        return _derivative(coupling, by, first, second)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        factors = list(ctx.saved_tensors)
        factors.insert(ctx.by, grad)
        given = [place for place in (_W, _A, _B) if place != ctx.by]
        derivative = _Partial.apply if torch.is_grad_enabled() else _derivative
        grads = [
            derivative(ctx.coupling, by, *factors[:by], *factors[by + 1 :]) if is_needed else None
            for by, is_needed in zip(given, ctx.needs_input_grad[2:], strict=True)
        ]
        return None, None, *grads


def _derivative(coupling: Coupling, by: int, first: Tensor, second: Tensor) -> Tensor:
    starts, i, channels = _starts(coupling.sizes), coupling.i.numpy(), first.shape[2]
    j = np.arange(len(i)) if coupling.j is None else coupling.j.numpy()
    if by == _W:
        out = first.new_empty(len(i), len(coupling.sizes), channels)
        kernels.inner_products(_flat(out), _flat(first), _flat(second), i, j, starts)
    elif by == _B and coupling.j is None:
        out = first.new_empty(len(second), len(i), 1)
        kernels.channel_sums(_flat(first), _flat(second), _flat(out), i, starts)
    else:
        out = first.new_zeros(len(second), coupling.rows, channels)
        kernels.weighted_sums(_flat(first), _flat(out), _flat(second), *((i, j) if by == _A else (j, i)), starts)
    return out


def _flat(x: Tensor) -> np.ndarray:
    return array(x).reshape(-1, x.shape[2])


@cache
def _starts(sizes: tuple[int, ...]) -> np.ndarray:
    return np.cumsum([0, *sizes])
