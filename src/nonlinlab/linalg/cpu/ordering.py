"""Symbolic elimination: an order of the nodes that makes little fill, and the fill that an order makes.

An eliminated node stands for the clique of its neighbours, and absorbs the cliques that it was in (George and Liu's
quotient graph). So the graph's own lists never change, and no list is kept for a pair of nodes.
"""

from typing import NamedTuple

import numpy as np

from nonlinlab.linalg.cpu.compilation import helper, kernel

# A hub's degree is costly to count, so it waits as if this many of its first neighbours were one more.
_HUB = 64
# Up to this degree nodes are equally good. Taken in turn, a chain halves in each round, which a GPU needs.
_SMALL_DEGREE = 2
_CACHED_NODES = 1024


class Quotient(NamedTuple):
    starts: np.ndarray  # of each node's neighbours in the graph as given
    neighbours: np.ndarray
    absorbed_by: np.ndarray  # -1 for a node that is left, itself for a clique that stands
    cliques: np.ndarray  # [nodes, 2]: where its members begin and end
    seen: np.ndarray  # the search that last met each node


@helper
def _reach(graph: Quotient, members: np.ndarray, node: int, search: int, end: int) -> int:
    """Write the node's present neighbours to `members[end:]`, and give their number."""
    count, seen = 0, graph.seen
    seen[node] = search
    for e in range(graph.starts[node], graph.starts[node + 1]):
        other = _standing(graph.absorbed_by, graph.neighbours[e])
        if seen[other] == search:
            continue
        seen[other] = search
        if graph.absorbed_by[other] < 0:
            members[end + count] = other
            count += 1
            continue
        for m in range(graph.cliques[other, 0], graph.cliques[other, 1]):
            if seen[members[m]] != search:
                seen[members[m]], members[end + count] = search, members[m]
                count += 1
    return count


@helper
def _standing(absorbed_by: np.ndarray, node: int) -> int:
    while absorbed_by[node] >= 0 and absorbed_by[node] != node:
        absorbed_by[node] = absorbed_by[absorbed_by[node]]
        node = absorbed_by[node]
    return node


@helper
def _eliminate(graph: Quotient, node: int, begin: int, end: int) -> None:
    graph.absorbed_by[node], graph.cliques[node, 0], graph.cliques[node, 1] = node, begin, end
    for e in range(graph.starts[node], graph.starts[node + 1]):
        other = _standing(graph.absorbed_by, graph.neighbours[e])
        if graph.absorbed_by[other] >= 0:
            graph.absorbed_by[other] = node


@helper
def _least_updates(degree: int) -> float:
    """Of a node and of the clique that it leaves."""
    return (degree + 1.0) * degree * (degree - 1.0) / 6


@kernel
def _quotient(sources: np.ndarray, targets: np.ndarray, nodes: int) -> Quotient:
    starts, neighbours = np.zeros(nodes + 2, np.int64), np.empty(2 * len(sources), np.int32)
    for e in range(len(sources)):
        starts[sources[e] + 2] += 1
        starts[targets[e] + 2] += 1
    starts = np.cumsum(starts)
    for e in range(len(sources)):
        for node, other in ((sources[e], targets[e]), (targets[e], sources[e])):
            neighbours[starts[node + 1]] = other
            starts[node + 1] += 1
    return Quotient(starts, neighbours, np.full(nodes, -1), np.empty((nodes, 2), np.int64), np.full(nodes, -1))


@kernel
def _doubled(members: np.ndarray) -> np.ndarray:
    return np.concatenate((members, np.empty_like(members)))


@helper
def _queue(links: np.ndarray, keys: np.ndarray, node: int, key: int) -> None:
    """Move the node to the back of the ring for `key`. The rings' heads come after the nodes."""
    _unlink(links, node)
    head = len(keys) + max(key, _SMALL_DEGREE)
    keys[node], links[node, 0], links[node, 1] = key, links[head, 0], head
    links[links[head, 0], 1] = node
    links[head, 0] = node


@helper
def _unlink(links: np.ndarray, node: int) -> None:
    links[links[node, 0], 1] = links[node, 1]
    links[links[node, 1], 0] = links[node, 0]


@helper
def _component(graph: Quotient, first: int, is_found: np.ndarray, found: np.ndarray) -> int:
    found[0], is_found[first], count, done = first, True, 1, 0
    while done < count:
        for e in range(graph.starts[found[done]], graph.starts[found[done] + 1]):
            if not is_found[graph.neighbours[e]]:
                found[count], is_found[graph.neighbours[e]] = graph.neighbours[e], True
                count += 1
        done += 1
    return count


@kernel
def _depth_first(graph: Quotient, members: np.ndarray, order: np.ndarray, ranks: np.ndarray) -> None:
    """Rank a connected part anew, with each subtree of its elimination tree together: the same fill, in less cache."""
    first, sizes = ranks[order[0]], np.ones(len(order), np.int64)
    parents, free = np.full_like(sizes, len(order) - 1), np.full_like(sizes, len(order) - 1)
    for place, node in enumerate(order[:-1]):
        for other in members[graph.cliques[node, 0] : graph.cliques[node, 1]]:
            parents[place] = min(parents[place], ranks[other] - first)
        sizes[parents[place]] += sizes[place]
    for place in range(len(order) - 2, -1, -1):
        free[place] = free[parents[place]] - 1
        free[parents[place]] -= sizes[place]
        ranks[order[place]] = first + free[place]


@kernel
def minimum_degree(sources: np.ndarray, targets: np.ndarray, ranks: np.ndarray, most_updates: float) -> int:
    """Rank the nodes, one connected part after another. Gives 0, or the size of a part that needs too many updates.

    A node waits under a lower bound of its degree, which is counted only when its turn comes.
    """
    nodes = len(ranks)
    graph, members = _quotient(sources, targets, nodes), np.empty(2 * nodes, np.int32)
    links = np.empty((2 * nodes + 2 * len(sources) // _HUB + _SMALL_DEGREE + 1, 2), np.int64)
    links[:, 0] = links[:, 1] = np.arange(len(links))
    keys, found, is_found = np.zeros(nodes, np.int64), np.empty(nodes, np.int64), np.zeros(nodes, np.bool_)
    rank = search = 0
    for first in range(nodes):
        if is_found[first]:
            continue
        size, least, end, updates = _component(graph, first, is_found, found), _SMALL_DEGREE, 0, 0
        for node in found[:size]:
            _queue(links, keys, node, 0)
        last = rank + size
        while rank < last:
            while links[nodes + least, 1] == nodes + least:
                least += 1
            if end + nodes > len(members):
                members = _doubled(members)
            node, search = links[nodes + least, 1], search + 1
            degree = _reach(graph, members, node, search, end)
            key = degree + (graph.starts[node + 1] - graph.starts[node]) // _HUB
            if key > least:
                _queue(links, keys, node, key)
                continue
            if updates + _least_updates(degree) > most_updates:
                return size
            _unlink(links, node)
            _eliminate(graph, node, end, end + degree)
            for other in members[end : end + degree]:
                _queue(links, keys, other, max(keys[other], degree) - 1)
                least = max(min(least, keys[other]), _SMALL_DEGREE)
            ranks[node], found[size - (last - rank)] = rank, node
            rank, end, updates = rank + 1, end + degree, updates + degree * (degree - 1) // 2
        if size > _CACHED_NODES:
            _depth_first(graph, members, found[:size], ranks)
    return 0


@kernel
def fill(sources: np.ndarray, targets: np.ndarray, starts: np.ndarray, most_updates: float) -> np.ndarray:
    """The rows of each column of L, its diagonal first, for nodes that are numbered in the order of elimination.

    It sets where each column `starts`, and gives no rows if they need too many updates.
    """
    nodes = len(starts) - 1
    graph, rows, updates = _quotient(sources, targets, nodes), np.empty(4 * nodes, np.int32), 0
    starts[0] = 0
    for node in range(nodes):
        if starts[node] + nodes > len(rows):
            rows = _doubled(rows)
        rows[starts[node]], begin = node, starts[node] + 1
        degree = _reach(graph, rows, node, node, begin)
        if updates + _least_updates(degree) > most_updates:
            return rows[:0]
        _eliminate(graph, node, begin, begin + degree)
        starts[node + 1], updates = begin + degree, updates + degree * (degree - 1) // 2
        for a in range(begin + 1, begin + degree):  # an insertion sort costs no more than the updates will
            row, place = rows[a], a
            while rows[place - 1] > row:
                rows[place], place = rows[place - 1], place - 1
            rows[place] = row
    return rows[: starts[nodes]]
