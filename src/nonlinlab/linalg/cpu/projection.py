"""The projector on the CPU: eight channels of a few graphs at a time, from M's entries to the results.

The backward pass factorises again, so no factors are kept between the passes.
"""

import math
from typing import Any

import numpy as np
from torch import Tensor

from nonlinlab.linalg.cpu import factors as ldl
from nonlinlab.linalg.cpu.compilation import array, helper, kernel
from nonlinlab.linalg.cpu.lanes import WIDTH, each_in_lanes, lanes, root, where_positive
from nonlinlab.linalg.cpu.pattern import Pattern
from nonlinlab.linalg.cpu.threads import run, thread_count
from nonlinlab.linalg.rules import LEAST_MASS

Arrays = tuple[np.ndarray, ...]


def project(pattern: Pattern, inputs: tuple[Tensor, ...], ridge: float) -> tuple[Tensor, ...]:
    """`inputs` are α, β, μ and v, whose channels must be a multiple of `WIDTH`."""
    results = tuple(part.new_empty(len(part), 2 * part.shape[1]) for part in inputs[1:3])
    _run(_forward, pattern, ridge, (2, 3), inputs, results)
    return results


def project_backward(pattern: Pattern, inputs: tuple[Tensor, ...], ridge: float, *grads: Tensor) -> tuple[Tensor, ...]:
    results = tuple(part.new_empty(part.shape) for part in inputs)
    _run(_backward, pattern, ridge, (4, 5), inputs, grads, results)
    return results


def _run(function: Any, pattern: Pattern, ridge: float, arrays: tuple[int, int], *groups: tuple[Tensor, ...]) -> None:
    """Each thread gets room for so many `arrays` with a row for each slot, and for each column, of one run."""
    threads = thread_count(_work_before(pattern, -1) * groups[0][0].shape[1])
    room = tuple(_aligned(threads, count, rows) for count, rows in zip(arrays, _longest_run(pattern), strict=True))
    run(function, threads, pattern, ridge, room, *(tuple(map(array, group)) for group in groups))


def _aligned(*shape: int) -> np.ndarray:
    """From NumPy, which asks for huge pages as Numba does not. That spares a large graph its page faults."""
    size = math.prod(shape) * WIDTH
    spare = np.empty(size + WIDTH)
    start = -(spare.ctypes.data // spare.itemsize) % WIDTH
    return spare[start : start + size].reshape(*shape, WIDTH)


@helper
def _work_before(pattern: Pattern, column: int) -> Any:
    return np.int64(pattern.pair_starts[column]) + 4 * (np.int64(pattern.starts[column]) + pattern.edge_starts[column])


@kernel
def _tasks(pattern: Pattern, channels: int, worker: int, workers: int) -> list[Any]:
    """This worker's runs of columns, each with its first channel. One large graph is shared out by its channels."""
    whole, tasks = _work_before(pattern, pattern.cuts[-1]) * channels, []
    for part in range(len(pattern.cuts) - 1):
        first, last = np.int64(pattern.cuts[part]), np.int64(pattern.cuts[part + 1])
        before = _work_before(pattern, first)
        for channel in range(0, channels, WIDTH):
            middle = before * channels + (_work_before(pattern, last) - before) * (channel + WIDTH // 2)
            if middle * workers // whole == worker:
                tasks.append((first, last, channel))
    return tasks


@kernel
def _longest_run(pattern: Pattern) -> tuple[int, int]:
    """In slots and in columns."""
    slots = columns = 0
    for part in range(len(pattern.cuts) - 1):
        first, last = pattern.cuts[part], pattern.cuts[part + 1]
        slots, columns = max(slots, pattern.starts[last] - pattern.starts[first]), max(columns, last - first)
    return slots, columns


@helper
def _halves(matrix: np.ndarray, channel: int) -> tuple[Any, Any]:
    return lanes(matrix, channel, 0), lanes(matrix, matrix.shape[1] // 2 + channel, 0)


@helper
def _inverse(
    pattern: Pattern, task: tuple[int, int, int], ridge: float, inputs: Arrays, room: tuple[np.ndarray, np.ndarray]
) -> tuple[Any, Any, Any, Any, Any]:
    """B's factors, G, m, by how much m was raised, and G(m ⊙ v)."""
    (first, last, channel), starts, (slots, nodes) = task, pattern.starts, room
    alpha, beta, mu, values = each_in_lanes(inputs, channel)
    matrix, g = lanes(slots[0], 0, starts[first]), lanes(slots[1], 0, starts[first])
    mass, raised, y = lanes(nodes[0], 0, first), lanes(nodes[1], 0, first), lanes(nodes[2], 0, first)
    for slot in range(starts[first], starts[last]):
        matrix[slot] = 0.0
    for j in range(first, last):
        mass[j] = 0.0  # for now, the squares of the edges' entries
    for place in range(pattern.edge_starts[first], pattern.edge_starts[last]):
        e, i, j = pattern.edges[place], pattern.sources[place], pattern.targets[place]
        mass[i] += alpha[e] * alpha[e]
        mass[j] += beta[e] * beta[e]
        matrix[pattern.slots[place]] += (1.0 + (i == j)) * alpha[e] * beta[e]
    for j in range(first, last):
        node, squares = pattern.order[j], mass[j]
        given = mu[node] * mu[node] + ridge
        raised[j] = where_positive(LEAST_MASS * squares - given, LEAST_MASS * squares - given)
        mass[j] = given + raised[j]
        matrix[starts[j]] += squares + mass[j]
        y[j] = mass[j] * values[node]
    ldl.factorise(pattern, first, last, matrix)
    ldl.solve(pattern, first, last, matrix, y)
    ldl.invert(pattern, first, last, matrix, g)
    return matrix, g, mass, raised, y


@helper
def _forward_task(
    pattern: Pattern, task: tuple[int, int, int], ridge: float, inputs: Arrays, results: Arrays, room: Any
) -> None:
    (first, last, channel), starts = task, pattern.starts
    _, g, mass, scale, y = _inverse(pattern, task, ridge, inputs, room)
    alpha, beta, _mu, _values = each_in_lanes(inputs, channel)
    (edge_leverage, correlation), (node_leverage, smoothed) = _halves(results[0], channel), _halves(results[1], channel)
    for j in range(first, last):
        node_leverage[pattern.order[j]], smoothed[pattern.order[j]] = mass[j] * g[starts[j]], y[j]
        scale[j] = 1.0 / root(g[starts[j]])
    for place in range(pattern.edge_starts[first], pattern.edge_starts[last]):
        e, i, j, across = pattern.edges[place], pattern.sources[place], pattern.targets[place], g[pattern.slots[place]]
        a, b = alpha[e], beta[e]
        edge_leverage[e] = a * (a * g[starts[i]] + b * across) + b * (b * g[starts[j]] + a * across)
        correlation[e] = across * scale[i] * scale[j]


@helper
def _backward_task(
    pattern: Pattern,
    task: tuple[int, int, int],
    ridge: float,
    inputs: Arrays,
    grads: Arrays,
    results: Arrays,
    room: Any,
) -> None:
    """The loss changes by tr(S dG) for a symmetric S on the pattern, so B's gradient is −GSG: G's change along S."""
    (first, last, channel), starts, (slots, nodes) = task, pattern.starts, room
    factors, g, mass, raised, y = _inverse(pattern, task, ridge, inputs, room)
    (alpha, beta, mu, values), (of_alpha, of_beta, of_mu, of_values) = (
        each_in_lanes(inputs, channel),
        each_in_lanes(results, channel),
    )
    (of_edge, of_correlation), (of_node, of_smoothed) = _halves(grads[0], channel), _halves(grads[1], channel)
    s, dg = lanes(slots[2], 0, starts[first]), lanes(slots[3], 0, starts[first])
    u, scale = lanes(nodes[3], 0, first), lanes(nodes[4], 0, first)
    edges = range(pattern.edge_starts[first], pattern.edge_starts[last])

    for slot in range(starts[first], starts[last]):
        s[slot] = 0.0
    for j in range(first, last):
        s[starts[j]], u[j] = mass[j] * of_node[pattern.order[j]], of_smoothed[pattern.order[j]]
        scale[j] = 1.0 / root(g[starts[j]])
    for place in edges:
        e, i, j, slot = pattern.edges[place], pattern.sources[place], pattern.targets[place], pattern.slots[place]
        a, b, half = alpha[e], beta[e], 0.5 * of_correlation[e] * scale[i] * scale[j]
        s[starts[i]] += a * a * of_edge[e] - half * g[slot] * scale[i] * scale[i]
        s[starts[j]] += b * b * of_edge[e] - half * g[slot] * scale[j] * scale[j]
        s[slot] += (1.0 + (i == j)) * (a * b * of_edge[e] + half)
    ldl.solve(pattern, first, last, factors, u)
    ldl.differentiate_factors(pattern, first, last, factors, s)
    ldl.differentiate_inverse(pattern, first, last, factors, s, g, dg)

    of_squares = scale
    for j in range(first, last):
        node, of_diagonal = pattern.order[j], dg[starts[j]] - u[j] * y[j]
        of_mass = of_diagonal + of_node[node] * g[starts[j]] + u[j] * values[node]
        through_floor = where_positive(raised[j], of_mass)
        of_mu[node], of_values[node] = 2.0 * mu[node] * (of_mass - through_floor), u[j] * mass[j]
        of_squares[j] = of_diagonal + LEAST_MASS * through_floor
    for place in edges:
        e, i, j, slot = pattern.edges[place], pattern.sources[place], pattern.targets[place], pattern.slots[place]
        across = dg[slot] - 0.5 * (u[i] * y[j] + u[j] * y[i]) + of_edge[e] * g[slot]
        of_alpha[e] = 2.0 * (alpha[e] * (of_squares[i] + of_edge[e] * g[starts[i]]) + beta[e] * across)
        of_beta[e] = 2.0 * (beta[e] * (of_squares[j] + of_edge[e] * g[starts[j]]) + alpha[e] * across)


@kernel
def _forward(
    worker: int, workers: int, pattern: Pattern, ridge: float, rooms: Arrays, inputs: Arrays, results: Arrays
) -> None:
    room = rooms[0][worker], rooms[1][worker]
    for task in _tasks(pattern, inputs[0].shape[1], worker, workers):
        _forward_task(pattern, task, ridge, inputs, results, room)


@kernel
def _backward(
    worker: int,
    workers: int,
    pattern: Pattern,
    ridge: float,
    rooms: Arrays,
    inputs: Arrays,
    grads: Arrays,
    results: Arrays,
) -> None:
    room = rooms[0][worker], rooms[1][worker]
    for task in _tasks(pattern, inputs[0].shape[1], worker, workers):
        _backward_task(pattern, task, ridge, inputs, grads, results, room)
