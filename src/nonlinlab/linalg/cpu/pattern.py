"""Where a sparse LDLᵀ factorisation keeps each number, and which numbers each step combines."""

from typing import NamedTuple

import numpy as np

from nonlinlab.linalg.cpu import ordering
from nonlinlab.linalg.cpu.compilation import kernel

MOST_UPDATES = 1e8  # of pairs of entries, for one connected graph: a few seconds for eight channels
MOST_IN_BATCH = 5e8  # whose table takes 2 GB
_LEAST_PART = 64  # columns that are worked through together, while their numbers are in the cache


class Pattern(NamedTuple):
    """Column j stands for the node `order[j]`. Its entries have consecutive slots, the diagonal's first."""

    order: np.ndarray
    starts: np.ndarray  # of each column's slots
    rows: np.ndarray  # of each slot
    pair_starts: np.ndarray
    pairs: np.ndarray  # for each column's slots b < a past the diagonal, the slot of (rows[a], rows[b])
    edge_starts: np.ndarray
    edges: np.ndarray  # sorted by their slots' columns,
    sources: np.ndarray  # with the columns of their ends
    targets: np.ndarray
    slots: np.ndarray
    cuts: np.ndarray  # between runs of columns that share no entry


def ranks_of(edge_index: np.ndarray, nodes: int) -> np.ndarray:
    _require_nodes(edge_index, nodes)
    ranks = np.empty(nodes, np.int64)
    if size := ordering.minimum_degree(edge_index[0], edge_index[1], ranks, MOST_UPDATES):
        raise ValueError(
            f"a connected graph of {size:,} nodes is too densely linked for the projector, whose cost is cubic in such "
            f"a graph: eliminating it takes over {MOST_UPDATES:.0e} updates. Use another model or svd=none, and "
            "no diffusion"
        )
    return ranks


def pattern_of(edge_index: np.ndarray, ranks: np.ndarray) -> Pattern:
    _require_nodes(edge_index, len(ranks))
    order = ranks.argsort(kind="stable").astype(np.int32)
    columns, starts = np.empty(len(order), np.int64), np.empty(len(order) + 1, np.int32)
    columns[order] = np.arange(len(order))
    sources, targets = columns.take(edge_index)
    rows = ordering.fill(sources, targets, starts, MOST_IN_BATCH)
    if len(rows) < len(order):
        raise ValueError(f"eliminating these graphs takes over {MOST_IN_BATCH:.0e} updates. Use smaller batches")
    tables = *_pairs(starts, rows), *_edges(starts, rows, sources, targets), _cuts(starts, rows)
    return Pattern(order, starts, rows, *tables)


def _require_nodes(edge_index: np.ndarray, nodes: int) -> None:
    if edge_index.size and not 0 <= edge_index.min() <= edge_index.max() < nodes:
        raise IndexError(f"edge_index names a node outside 0 to {nodes - 1}")


@kernel
def _pairs(starts: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pair_starts = np.zeros_like(starts)
    for j in range(len(starts) - 1):
        degree = starts[j + 1] - starts[j] - 1
        pair_starts[j + 1] = pair_starts[j] + degree * (degree - 1) // 2
    pairs, q = np.empty(pair_starts[-1], np.int32), 0
    for j in range(len(starts) - 1):
        for b in range(starts[j] + 1, starts[j + 1]):
            slot = starts[rows[b]]
            for a in range(b + 1, starts[j + 1]):
                while rows[slot] != rows[a]:
                    slot += 1
                pairs[q], q = slot, q + 1
    return pair_starts, pairs


@kernel
def _edges(starts: np.ndarray, rows: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, ...]:
    edge_starts, table = np.zeros(len(starts) + 1, np.int32), np.empty((4, len(sources)), np.int32)
    for e in range(len(sources)):
        edge_starts[min(sources[e], targets[e]) + 2] += 1
    for j in range(len(starts)):
        edge_starts[j + 1] += edge_starts[j]
    for e in range(len(sources)):
        column, row = min(sources[e], targets[e]), max(sources[e], targets[e])
        slot, place = starts[column], edge_starts[column + 1]
        while rows[slot] != row:
            slot += 1
        table[0, place], table[1, place], table[2, place], table[3, place] = e, sources[e], targets[e], slot
        edge_starts[column + 1] += 1
    return edge_starts[:-1], table[0], table[1], table[2], table[3]


@kernel
def _cuts(starts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    cuts, count, reached = np.zeros_like(starts), 1, 0
    for j in range(len(starts) - 1):
        reached = max(reached, rows[starts[j + 1] - 1])
        if reached == j and (j + 1 - cuts[count - 1] >= _LEAST_PART or j == len(starts) - 2):
            cuts[count], count = j + 1, count + 1
    return cuts[:count]


@kernel
def heights(starts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Of each column in the elimination tree, where its parent is its first row past the diagonal."""
    height = np.zeros(len(starts) - 1, np.int64)
    for j in range(len(height)):
        if starts[j + 1] - starts[j] > 1:
            height[rows[starts[j] + 1]] = max(height[rows[starts[j] + 1]], height[j] + 1)
    return height
