"""Random walks from each node, followed only over the nodes that they reach.

The walk goes half of its steps forwards and half backwards, since Pᵃ⁺ᵇ[i, i] = Σⱼ Pᵃ[i, j] Pᵇ[j, i].
"""

import numpy as np
import torch
from torch import Tensor

from nonlinlab.linalg.cpu.compilation import array, helper, kernel
from nonlinlab.linalg.cpu.sparse import compress_rows
from nonlinlab.linalg.cpu.threads import run, thread_count

MOST_VISITS = 5e10  # of edges, by all walks together: about a minute
_NODES_SAMPLED = 64

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]


def return_probabilities(edge_index: Tensor, weights: Tensor, nodes: int, steps: int) -> Tensor:
    sources, targets = edge_index
    forwards = compress_rows(sources, targets, weights, nodes)  # which checks the nodes' numbers
    totals = torch.zeros(nodes, dtype=torch.float64).index_add(0, sources.long(), weights.double())
    totals = totals.masked_fill(totals == 0, 1)
    forwards = *forwards[:2], forwards[2] / totals.repeat_interleave(forwards[0].diff())
    backwards = compress_rows(targets, sources, weights / totals[sources], nodes)
    out = torch.zeros(nodes, steps, dtype=torch.float32)
    arguments = tuple(map(array, forwards)), tuple(map(array, backwards)), array(out)
    stride = 1 + nodes // _NODES_SAMPLED
    if (visits := stride * _walk(0, stride, *arguments)) > MOST_VISITS:
        raise ValueError(
            f"random walks of {steps} steps would cross {visits:.0e} edges, and the limit is {MOST_VISITS:.0e}. "
            "Take fewer walk_steps, or no encoding"
        )
    run(_walk, thread_count(visits), *arguments)
    return out


@helper
def _step(
    rows: Rows, before: np.ndarray, after: np.ndarray, reached: np.ndarray, count: int, is_reached: np.ndarray
) -> tuple[int, int]:
    """The number of nodes reached so far, and of the edges that this step crossed."""
    starts, neighbours, chances = rows
    visits = 0
    for place in range(count):
        node = reached[place]
        mass = before[node]
        if mass == 0:
            continue
        visits += starts[node + 1] - starts[node]
        for e in range(starts[node], starts[node + 1]):
            other = neighbours[e]
            after[other] += mass * chances[e]
            if not is_reached[other]:
                is_reached[other], reached[count] = True, other
                count += 1
    return count, visits


@kernel
def _walk(first: int, stride: int, forwards: Rows, backwards: Rows, out: np.ndarray) -> int:
    nodes, steps = out.shape
    ahead, behind, spare = np.zeros(nodes), np.zeros(nodes), np.zeros(nodes)
    reached, is_reached, visits = np.empty(nodes, np.int64), np.zeros(nodes, np.bool_), 0
    for start in range(first, nodes, stride):
        ahead[start] = behind[start] = 1
        reached[0], is_reached[start], count = start, True, 1
        for step in range(steps):
            if step % 2:
                count, crossed = _step(backwards, behind, spare, reached, count, is_reached)
                behind, spare = spare, behind
            else:
                count, crossed = _step(forwards, ahead, spare, reached, count, is_reached)
                ahead, spare = spare, ahead
            chance, visits = 0.0, visits + crossed
            for node in reached[:count]:
                chance += ahead[node] * behind[node]
                spare[node] = 0
            out[start, step] = chance
        for node in reached[:count]:
            ahead[node] = behind[node] = 0
            is_reached[node] = False
    return visits
