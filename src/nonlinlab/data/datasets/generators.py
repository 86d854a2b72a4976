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

    (a, labels), split = _splits(
        draw, num_train, num_val, num_test, seed, fold, 8 * num_nodes * (num_nodes + num_features)
    )
    x = np.repeat(a.sum(2, keepdims=True, dtype=np.float64), num_features, 2)
    sizes, edges, _, features = unpad(a, x, np.full(len(a), num_nodes))
    return Graphs(sizes, edges, np.arange(len(a)), Labels.of(labels), numeric=features, split=split, generated=True)


def projection(
    num_train: int = 1000,
    num_val: int = 200,
    num_test: int = 1000,
    n: int = 8,
    scale: float = 1.0,
    seed: int = 0,
    fold: int = 0,
) -> Vectors:
    """x = (u, v) in Cⁿ with entries of variance scale²/n; y is v without its component along u."""
    require_counts(n=n)
    (x,), split = _splits(
        lambda rng, count: (_gaussian(rng, count, n, 2),), num_train, num_val, num_test, seed, fold, 16 * n
    )
    x = x * (float(scale) / np.sqrt(n))
    u, v = x[..., :1], x[..., 1:]
    y = v - u * (u.conj() * v).sum(1, keepdims=True) / (abs(u) ** 2).sum(1, keepdims=True)
    return Vectors(x, np.arange(len(x)), y, split=split, generated=True)


def beamforming(
    num_train: int = 20000,
    num_val: int = 1000,
    num_test: int = 2000,
    antennas: int = 8,
    users: int = 4,
    snr_db: float = 10.0,
    seed: int = 0,
    fold: int = 0,
) -> Vectors:
    """x holds a Rayleigh channel for each user. The total power is 1, and the noise power 10^(−snr_db/10)."""
    require_counts(antennas=antennas, users=users)
    (x,), split = _splits(
        lambda rng, count: (_gaussian(rng, count, antennas, users),),
        num_train,
        num_val,
        num_test,
        seed,
        fold,
        8 * antennas * users,
    )
    return Vectors(x, np.arange(len(x)), noise_power=10 ** (-float(snr_db) / 10), split=split, generated=True)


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

    (positions,), split = _splits(draw, num_train, num_val, num_test, seed, fold, 8 * atoms**2)
    x = positions.swapaxes(1, 2) @ incidence.T
    squares = np.square(x).sum(1, keepdims=True)
    forces = (24 * (2 * squares**-7 - squares**-4) * x) @ incidence
    return Vectors(x, np.arange(len(x)), forces, split=split, generated=True)


def _gaussian(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Complex, of variance 1."""
    return rng.normal(scale=np.sqrt(0.5), size=(*shape, 2)).view(np.complex128)[..., 0]


def _splits(
    draw: Draw, train: int, val: int, test: int, seed: int, fold: int, numbers_each: int
) -> tuple[list[np.ndarray], Split]:
    require_counts(num_train=train, num_val=val, num_test=test)
    require_memory(8.0 * numbers_each * (train + val + test), "The generated data")
    parts = [draw(np.random.default_rng([seed, fold, part]), count) for part, count in enumerate((train, val, test))]
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)], consecutive(train, val, test)
