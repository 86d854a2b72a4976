"""The projector on CUDA, where each graph's columns are eliminated in turn and all graphs and channels at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from nonlinlab.linalg import gpu
from nonlinlab.linalg.cpu.pattern import Pattern, heights

_COLUMNS_FOR_A_LEVEL = 300  # take about as long as one step of `levels`


class Columns(NamedTuple):
    """Slots are those of the `Pattern`. The entries that are given, and taken, are the nodes' and then the edges'."""

    starts: Tensor
    diagonals: Tensor  # the slot of the diagonal in each slot's row,
    nodes: Tensor  # and that row's node
    pair_starts: Tensor
    pairs: Tensor
    cuts: Tensor
    terms: Tensor  # the entries that add up to each slot,
    term_starts: Tensor
    slots: Tensor  # and each entry's slot


def suits(pattern: Pattern) -> bool:
    """Not if a graph is so large and tree-like that many of its own columns can be eliminated at once."""
    longest = np.diff(pattern.cuts).max(initial=0)
    return 0 < longest <= _COLUMNS_FOR_A_LEVEL * (heights(pattern.starts, pattern.rows).max(initial=0) + 1)


def parts_of(pattern: Pattern) -> list[np.ndarray]:
    starts, order = pattern.starts, pattern.order
    slots = np.empty(len(order) + len(pattern.edges), np.int32)
    slots[order], slots[len(order) + pattern.edges] = starts[:-1], pattern.slots
    loops = pattern.edges[pattern.sources == pattern.targets]  # which count twice
    terms = np.concatenate([order, len(order) + pattern.edges, len(order) + loops])
    counts = np.bincount(slots[terms], minlength=starts[-1])
    sums = terms[slots[terms].argsort(kind="stable")], counts.cumsum() - counts
    rows = starts[pattern.rows], order[pattern.rows]
    return [starts, *rows, pattern.pair_starts, pattern.pairs, pattern.cuts, *sums, slots]


def selected_inverse(parts: Sequence[Tensor], diagonal: Tensor, across: Tensor, y: Tensor) -> tuple[Tensor, ...]:
    """As that of `levels`. Columns past those of `y` are changes of the entries, and give those of the results."""
    plan, nodes = Columns(*parts), len(diagonal)
    matrix = embedding_bag(plan.terms, torch.cat([diagonal, across]), plan.term_starts, mode="sum")
    g, y = gpu.kernels("inversion").invert(plan, matrix, y.clone(memory_format=torch.contiguous_format))
    return g.index_select(0, plan.slots[:nodes]), g.index_select(0, plan.slots[nodes:]), y


def derivative(
    parts: Sequence[Tensor], diagonal: Tensor, across: Tensor, of_diagonal: Tensor, of_across: Tensor, y: Tensor
) -> tuple[Tensor, ...]:
    """As that of `levels`."""
    *both, y = selected_inverse(parts, torch.cat([diagonal, of_diagonal], 1), torch.cat([across, of_across], 1), y)
    return *(part[:, y.shape[1] :] for part in both), y
