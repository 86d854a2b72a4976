"""A graph's links on the CPU, and the projector's entries on them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from nonlinlab.linalg.cpu.compilation import array, helper, kernel
from nonlinlab.linalg.cpu.lanes import WIDTH, each_in_lanes, lanes
from nonlinlab.linalg.cpu.sparse import compress_rows

Arrays = tuple[np.ndarray, ...]


def links(sources: Tensor, targets: Tensor, nodes: int) -> tuple[Tensor, Tensor]:
    """The two ends of each link, and each edge's link."""
    sources, targets = sources.cpu(), targets.cpu()
    lower, upper = torch.minimum(sources, targets), torch.maximum(sources, targets)
    by_lower = compress_rows(lower, upper, torch.arange(len(sources)), nodes)  # its values are the edges' numbers
    ends, of_edge = np.empty((2, len(sources)), np.int64), np.empty(len(sources), np.int64)
    count = _link(*map(array, by_lower), ends, of_edge)
    return torch.from_numpy(ends[:, :count].copy()), torch.from_numpy(of_edge)


def contrasts(nodes: Tensor, embedding: Tensor, *constants: Tensor) -> tuple[Tensor, ...]:
    """The channels must be a multiple of `WIDTH`."""
    count, channels = constants[1].shape[1], embedding.shape[1]
    results = tuple(nodes.new_empty(rows, channels) for rows in (count, count, len(nodes), len(nodes)))
    _contrast(tuple(map(array, results)), array(nodes), array(embedding), tuple(map(array, constants)))
    return results


def contrasts_backward(grads: tuple[Tensor, ...], *constants: Tensor) -> tuple[Tensor, ...]:
    (nodes, channels), features = grads[2].shape, constants[0]
    results = features.new_empty(nodes, 4 * channels), features.new_zeros(features.shape[1], channels)
    _spread(tuple(map(array, grads)), *map(array, results), tuple(map(array, constants)))
    return results


@kernel
def _link(starts: np.ndarray, uppers: np.ndarray, edges: np.ndarray, ends: np.ndarray, of_edge: np.ndarray) -> int:
    latest, count = np.full(len(starts), -1), 0
    for lower in range(len(starts) - 1):
        first = count
        for place in range(starts[lower], starts[lower + 1]):
            upper = uppers[place]
            if latest[upper] < first:
                latest[upper], ends[0, count], ends[1, count] = count, lower, upper
                count += 1
            of_edge[int(edges[place])] = latest[upper]
    return count


@helper
def _quarters(nodes: np.ndarray, k: int) -> tuple[Any, Any, Any, Any]:
    width = nodes.shape[1] // 4
    return (
        lanes(nodes, k, 0),
        lanes(nodes, width + k, 0),
        lanes(nodes, 2 * width + k, 0),
        lanes(nodes, 3 * width + k, 0),
    )


@kernel
def _contrast(results: Arrays, nodes: np.ndarray, embedding: np.ndarray, constants: Arrays) -> None:
    features, ends, of_edge, scale, share, signs = constants
    for k in range(0, embedding.shape[1], WIDTH):
        (alpha, beta, mu, values), (a, b, given_mu, given_values) = each_in_lanes(results, k), _quarters(nodes, k)
        table, sign, t = lanes(embedding, k, 0), lanes(signs, k, 0)[0], alpha
        for link in range(len(scale)):
            t[link] = 1.0
        for e in range(len(of_edge)):
            total = t[of_edge[e]]
            for row in range(len(embedding)):
                total += share[e] * features[e, row] * table[row]
            t[of_edge[e]] = total
        for link in range(len(scale)):
            i, j = ends[0, link], ends[1, link]
            beta[link] = scale[link] * sign * (t[link] + a[j] + b[i])
            alpha[link] = scale[link] * (t[link] + a[i] + b[j])
        for i in range(len(nodes)):
            mu[i], values[i] = given_mu[i], given_values[i]


@kernel
def _spread(grads: Arrays, of_nodes: np.ndarray, of_embedding: np.ndarray, constants: Arrays) -> None:
    features, ends, of_edge, scale, share, signs = constants
    for k in range(0, of_embedding.shape[1], WIDTH):
        (of_alpha, of_beta, of_mu, of_values), (a, b, mu, values) = each_in_lanes(grads, k), _quarters(of_nodes, k)
        table, sign = lanes(of_embedding, k, 0), lanes(signs, k, 0)[0]
        for i in range(len(of_nodes)):
            a[i], b[i], mu[i], values[i] = 0.0, 0.0, of_mu[i], of_values[i]
        for link in range(len(scale)):
            i, j = ends[0, link], ends[1, link]
            first, second = scale[link] * of_alpha[link], scale[link] * sign * of_beta[link]
            a[i] += first
            b[j] += first
            a[j] += second
            b[i] += second
        for e in range(len(of_edge)):
            link = of_edge[e]
            of_own = share[e] * scale[link] * (of_alpha[link] + sign * of_beta[link])
            for row in range(len(of_embedding)):
                if features[e, row] != 0:  # most are one-hot
                    table[row] += features[e, row] * of_own
