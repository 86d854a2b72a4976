"""Generated data. Each split has its own random stream, so resizing one leaves the others as they were."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from nonlinlab.data.datasets.dataset import Split
from nonlinlab.data.datasets.graphs import Graphs
from nonlinlab.data.datasets.targets import Labels
from nonlinlab.data.datasets.vectors import Vectors
from nonlinlab.data.limits import require_memory
from nonlinlab.data.readers.graph_arrays import unpad
from nonlinlab.data.splits import consecutive
from nonlinlab.nn.options import require_counts

Draw = Callable[[np.random.Generator, int], tuple[np.ndarray, ...]]
_SKIPS = (2, 3, 4, 5, 6, 9, 11, 12, 13, 16)
_LONGEST_CYCLE = 10  # their number, and the time to count them, doubles with each further edge
_SHAPES, _NEAREST = 10, 4


def synthetic_graphs(
    num_train: int = 100,
    num_val: int = 100,
    num_test: int = 1000,
    num_nodes: int = 10,
    num_features: int = 10,
    seed: int = 0,
    fold: int = 0,
) -> Graphs:
    """Section XIII of the DiagonalizeGNN paper: the label is A's diagonal, and every feature the node's degree."""
    require_counts(num_nodes=num_nodes, num_features=num_features)

    def draw(rng: np.random.Generator, count: int) -> tuple[np.ndarray, ...]:
        uniform = rng.random((count, num_nodes, num_nodes))
        a = (uniform + uniform.swapaxes(1, 2)) / 2 >= 0.5
        labels = rng.integers(2, size=count)
        a[:, range(num_nodes), range(num_nodes)] = labels[:, None]
        return a, labels

    (a, labels), split = draw_splits(
        draw, num_train, num_val, num_test, seed, fold, 8 * num_nodes * (num_nodes + num_features)
    )
    x = np.repeat(a.sum(2, keepdims=True, dtype=np.float64), num_features, 2)
    return _graphs(a, x, Labels.of(labels), split)


def circular_skip_links(
    num_train: int = 1000, num_val: int = 50, num_test: int = 150, seed: int = 0, fold: int = 0
) -> Graphs:
    """Murphy et al., 2019: 41 renumbered nodes in a ring, each also joined to the one that is `label` steps on."""
    apart = (np.arange(41)[:, None] - np.arange(41)) % 41
    apart = np.minimum(apart, apart.T)

    def draw(rng: np.random.Generator, count: int) -> tuple[np.ndarray, ...]:
        skips, order = np.resize(_SKIPS, count), rng.random((count, 41)).argsort()
        renumbered = apart[order[:, :, None], order[:, None, :]]
        return (renumbered == 1) | (renumbered == skips[:, None, None]), skips

    (a, skips), split = draw_splits(draw, num_train, num_val, num_test, seed, fold, 41**2)
    return _graphs(a, None, Labels.of(skips, task="classification"), split)


def cycle_counts(
    num_train: int = 2000,
    num_val: int = 200,
    num_test: int = 1000,
    num_nodes: int = 30,
    length: int = 6,
    seed: int = 0,
    fold: int = 0,
) -> Graphs:
    """The number of cycles of this length in a random graph whose nodes all have three neighbours."""
    import networkx as nx  # which takes a while

    if num_nodes % 2 or not 3 <= length <= min(num_nodes, _LONGEST_CYCLE):
        raise ValueError(f"num_nodes must be even, and length from 3 to {_LONGEST_CYCLE} and at most num_nodes")

    def draw(rng: np.random.Generator, count: int) -> tuple[np.ndarray, ...]:
        graphs = [nx.random_regular_graph(3, num_nodes, seed=int(one)) for one in rng.integers(2**62, size=count)]
        counts = [sum(len(cycle) == length for cycle in nx.simple_cycles(graph, length)) for graph in graphs]
        return np.stack([nx.to_numpy_array(graph, range(num_nodes), bool) for graph in graphs]), np.array(counts)

    (a, counts), split = draw_splits(draw, num_train, num_val, num_test, seed, fold, num_nodes**2)
    return _graphs(a, None, Labels.of(counts, task="regression"), split)


def point_clouds(
    num_train: int = 200,
    num_val: int = 200,
    num_test: int = 1000,
    num_nodes: int = 24,
    dimensions: int = 3,
    noise: float = 0.2,
    rotate: bool = True,
    seed: int = 0,
    fold: int = 0,
) -> Graphs:
    """One of ten Gaussian clouds, jittered by `noise`, and in a basis of its own. Each point hears its four nearest."""
    from scipy.spatial.distance import cdist  # both take a while
    from scipy.stats import ortho_group

    require_counts(dimensions=dimensions)
    if num_nodes <= _NEAREST or noise < 0:
        raise ValueError(f"num_nodes must be over {_NEAREST}, and noise at least 0")
    if rotate not in (True, False):
        raise ValueError(f"rotate must be true or false, not {rotate}")

    def draw(rng: np.random.Generator, count: int) -> tuple[np.ndarray, ...]:
        shapes = np.random.default_rng([seed, fold, 3]).normal(size=(_SHAPES, num_nodes, dimensions))
        labels = np.arange(count) % _SHAPES
        x = shapes[labels] + rng.normal(scale=noise, size=(count, num_nodes, dimensions))
        bases = ortho_group.rvs(dimensions, count, rng).reshape(count, dimensions, dimensions)
        return x @ bases if rotate else x, labels

    (x, labels), split = draw_splits(
        draw, num_train, num_val, num_test, seed, fold, (num_nodes + dimensions) ** 2 + num_nodes * dimensions
    )
    places = np.stack([cdist(points, points) for points in x]).argsort().argsort()
    return _graphs((places > 0) & (places <= _NEAREST), x, Labels.of(labels, task="classification"), split)


def projection(
    num_train: int = 1000,
    num_val: int = 200,
    num_test: int = 1000,
    n: int = 8,
    scale: float = 1.0,
    seed: int = 0,
    fold: int = 0,
    homogeneous: bool = False,
) -> Vectors:
    """x = (u, v) in Cⁿ with entries of variance scale²/n; y is v without its component along u."""
    require_counts(n=n)
    (x,), split = draw_splits(
        lambda rng, count: (gaussian(rng, count, n, 2),), num_train, num_val, num_test, seed, fold, 16 * n
    )
    x = x * (float(scale) / np.sqrt(n))
    u, v = x[..., :1], x[..., 1:]
    y = v - u * (u.conj() * v).sum(1, keepdims=True) / (abs(u) ** 2).sum(1, keepdims=True)
    return Vectors(x, np.arange(len(x)), y, split=split, generated=True, homogeneous=homogeneous)


def lennard_jones(
    num_train: int = 10000, num_val: int = 1000, num_test: int = 2000, atoms: int = 4, seed: int = 0, fold: int = 0
) -> Vectors:
    """x holds the differences between all pairs of atoms, y the forces, with σ = ε = 1.

    A cluster grows by placing each atom 1 to 1.5 from an earlier one, and no closer than 1 to any.
    """
    require_counts(atoms=atoms, pairs=atoms - 1)
    incidence = np.array([np.eye(atoms)[i] - np.eye(atoms)[j] for i, j in combinations(range(atoms), 2)])

    def draw(rng: np.random.Generator, count: int) -> tuple[np.ndarray, ...]:
        positions = np.zeros((count, atoms, 3))
        for atom in range(1, atoms):
            waiting = np.arange(count)
            while len(waiting):
                step = rng.normal(size=(len(waiting), 3))
                step *= rng.uniform(1, 1.5, (len(waiting), 1)) / np.linalg.norm(step, axis=1, keepdims=True)
                positions[waiting, atom] = positions[waiting, rng.integers(atom, size=len(waiting))] + step
                gaps = np.linalg.norm(positions[waiting, :atom] - positions[waiting, atom, None], axis=2)
                waiting = waiting[gaps.min(1) < 1]
        return (positions,)

    (positions,), split = draw_splits(draw, num_train, num_val, num_test, seed, fold, 8 * atoms**2)
    x = positions.swapaxes(1, 2) @ incidence.T
    squares = np.square(x).sum(1, keepdims=True)
    forces = (24 * (2 * squares**-7 - squares**-4) * x) @ incidence
    return Vectors(x, np.arange(len(x)), forces, split=split, generated=True)


def _graphs(a: np.ndarray, x: np.ndarray | None, labels: Labels, split: Split) -> Graphs:
    sizes, edges, _, features = unpad(a, x, np.full(len(a), a.shape[1]))
    return Graphs(sizes, edges, np.arange(len(a)), labels, numeric=features, split=split, generated=True)


def gaussian(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Complex, of variance 1."""
    return rng.normal(scale=np.sqrt(0.5), size=(*shape, 2)).view(np.complex128)[..., 0]


def draw_splits(
    draw: Draw, train: int, val: int, test: int, seed: int, fold: int, numbers_each: int
) -> tuple[list[np.ndarray], Split]:
    require_counts(num_train=train, num_val=val, num_test=test)
    require_memory(8.0 * numbers_each * (train + val + test), "The generated data")
    parts = [draw(np.random.default_rng([seed, fold, part]), count) for part, count in enumerate((train, val, test))]
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)], consecutive(train, val, test)
