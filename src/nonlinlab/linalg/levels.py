"""The projector in torch, for any device. One step eliminates all nodes of a level, in all graphs and channels.

A node's level is its height in the elimination tree, so the nodes of one level do not wait for each other.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nonlinlab.linalg.cpu.pattern import Pattern, heights

_STEP = 2.0**-300  # its square vanishes beside any product of float32 numbers


class Level(NamedTuple):
    """Slot i is node i's diagonal, and the other entries of L come after those."""

    entries: Tensor  # the slots under the diagonals of its nodes,
    columns: Tensor  # with their two nodes
    rows: Tensor
    left: Tensor  # each pair of entries in one column,
    right: Tensor
    joined: Tensor  # with the slot where their rows meet


def parts_of(pattern: Pattern) -> list[np.ndarray]:
    """Each edge's slot, every slot's number, and then the fields of each level."""
    nodes, counts = len(pattern.order), np.diff(pattern.starts)
    column = np.repeat(np.arange(nodes), counts)
    entries = np.flatnonzero(pattern.rows != column)
    renamed = pattern.order[column]
    renamed[entries] = nodes + np.arange(len(entries))
    later = pattern.starts[column[entries] + 1] - entries - 1
    left = np.repeat(entries, later)
    right = left + 1 + np.arange(len(left)) - np.repeat(np.cumsum(later) - later, later)
    height = heights(pattern.starts, pattern.rows)

    def by_level(columns: np.ndarray, *fields: np.ndarray) -> list[list[np.ndarray]]:
        order, cuts = (
            height[columns].argsort(kind="stable"),
            np.bincount(height[columns], minlength=height.max(initial=0)),
        )
        return [np.split(field[order], cuts.cumsum()[:-1]) for field in fields]

    fields = by_level(
        column[entries], renamed[entries], pattern.order[column[entries]], pattern.order[pattern.rows[entries]]
    )
    fields += by_level(column[left], renamed[left], renamed[right], renamed[pattern.pairs])
    slots = np.empty_like(pattern.slots)
    slots[pattern.edges] = renamed[pattern.slots]
    return [slots, renamed, *(part for level in zip(*fields, strict=True) for part in level)]


def selected_inverse(parts: Sequence[Tensor], diagonal: Tensor, across: Tensor, y: Tensor) -> tuple[Tensor, ...]:
    """B⁻¹ on the diagonal and at each edge, and B⁻¹y. An edge adds `across` to both of its places in B."""
    slots, count, nodes = parts[0], len(parts[1]), len(diagonal)
    levels = [Level(*parts[i : i + len(Level._fields)]) for i in range(2, len(parts), len(Level._fields))]
    matrix, y = torch.nn.functional.pad(diagonal, (0, 0, 0, count - nodes)), y.clone()
    _add(matrix, slots, across * (1 + (slots < nodes))[:, None])
    factors, g = torch.zeros_like(matrix), torch.zeros_like(matrix)
    for level in levels:
        entries = matrix[level.entries]
        factors[level.entries] = lower = -entries / matrix[level.columns]  # L's entries, negated
        _add(matrix, level.rows, lower * entries)
        _add(matrix, level.joined, factors[level.left] * matrix[level.right])
        _add(y, level.rows, lower * y[level.columns])
    g[:nodes], y = 1 / matrix[:nodes], y / matrix[:nodes]
    for level in reversed(levels):
        lower, known = factors[level.entries], g[level.joined]
        g[level.entries] = lower * g[level.rows]
        _add(g, level.left, known * factors[level.right])
        _add(g, level.right, known * factors[level.left])
        _add(g, level.columns, lower * g[level.entries])
        _add(y, level.columns, lower * y[level.rows])
    return g[:nodes].clone(), g[slots], y


def selected_inverse_backward(
    parts: Sequence[Tensor], diagonal: Tensor, across: Tensor, of_diagonal: Tensor, of_across: Tensor, of_y: Tensor
) -> tuple[Tensor, ...]:
    """The gradients of `diagonal` and `across` through B⁻¹'s entries, and that of y.

    The Jacobian is symmetric, so they are a derivative along the given gradients. An imaginary step takes that with no
    subtraction, and so to full precision.
    """
    stepped = torch.complex(diagonal, _STEP * of_diagonal), torch.complex(across, _STEP / 2 * of_across)
    on_diagonal, at_edges, u = selected_inverse(parts, *stepped, of_y.to(stepped[0].dtype))
    return on_diagonal.imag / _STEP, at_edges.imag * (2 / _STEP), u.real.clone()


def _add(total: Tensor, index: Tensor, rows: Tensor) -> None:
    """`add_rows`, in place."""
    if total.is_cpu:
        total.index_add_(0, index, rows)
    else:
        total.index_put_((index,), rows, accumulate=True)
