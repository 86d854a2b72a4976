"""A few numbers for each sample, by which it is known again in another file.

They are smooth random functions of the inputs, so they survive another format's rounding, as a hash would not. They
do not depend on labels, on the order of rows, columns, nodes or atoms, or on the other samples.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

_NUMBERS = 4
_ROUNDS = 6
_TOLERANCE = 5e-4  # of the inputs' spread, roughly: well above the rounding of float32, or of text with six digits


def embed(values: np.ndarray, shift: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> np.ndarray:
    """[rows, any] to [rows, 4]."""
    # Unlike a Generator's, this stream is the same in every release of NumPy, and runs store what it gives.
    random = np.random.RandomState(values.shape[1])
    weights = random.normal(size=(values.shape[1], _NUMBERS)) / np.reshape(scale, (-1, 1))
    offset = random.normal(size=_NUMBERS) - np.broadcast_to(shift, len(weights)) @ weights
    angles = np.concatenate([block @ weights for block in np.array_split(values, 1 + values.size // 2**22)]) + offset
    return np.sin(angles.clip(-1e30, 1e30), dtype=np.float32).astype(np.float64)  # float64's sine is ten times slower


def of_ids(ids: np.ndarray) -> np.ndarray:
    hashes = pd.util.hash_array(np.array([str(name) for name in ids.tolist()], object), categorize=False)
    return hashes.view(np.uint16).reshape(-1, _NUMBERS) / 1000


def in_neighbourhood(
    nodes: np.ndarray, edges: np.ndarray, weights: np.ndarray | None, of_edges: np.ndarray | None = None
) -> np.ndarray:
    """Each node's numbers, mixed with those of the nodes up to six edges away. The edges are sorted by target."""
    from scipy.sparse import csr_array

    starts = np.searchsorted(edges[1], np.arange(len(nodes) + 1))
    a = csr_array((np.ones(edges.shape[1]) if weights is None else weights, edges[0], starts), (len(nodes),) * 2)
    degree = 1 + abs(a).sum(1)[:, None]
    if of_edges is not None:  # each joined with its source's, or it would not matter which neighbour an edge leads to
        sent = (own * (1 + theirs[edges[0]]) for own, theirs in zip(of_edges.T, nodes.T, strict=True))
        gathered = np.stack([np.bincount(edges[1], values, len(nodes)) for values in sent], 1)
        nodes = nodes + gathered / (1 + np.diff(starts))[:, None]
    total = nodes
    for _ in range(_ROUNDS):  # means, since sums would magnify rounding by the degree in each round
        nodes = embed(np.hstack([nodes, a @ nodes / degree, np.log(degree)]), scale=1.5)
        total = total + nodes
    return total


def pooled(members: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For each sample, from the numbers of its nodes or atoms. One with none gets zeros."""
    sums, filled = np.zeros((len(sizes), members.shape[1])), sizes > 0
    sums[filled] = np.add.reduceat(members, (np.cumsum(sizes) - sizes)[filled]) / np.sqrt(sizes[filled])[:, None]
    return sums


def among(signatures: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Whether each sample is one of the known. Both are [views, samples, 4], and a match in any view counts."""
    from scipy.spatial import KDTree  # slow to import, and a prediction needs no signatures

    found = np.zeros(signatures.shape[1], bool)
    for ours, theirs in zip(signatures, known, strict=True):
        usable = np.isfinite(ours).all(1)
        # Equal points would share one leaf, which every query would have to read through.
        distinct = ~pd.DataFrame(np.round(theirs * (100 / _TOLERANCE))).duplicated().to_numpy()
        tree = KDTree(theirs[distinct & np.isfinite(theirs).all(1)], balanced_tree=False)
        found[usable] |= np.isfinite(tree.query(ours[usable], p=np.inf, distance_upper_bound=_TOLERANCE)[0])
    return found
