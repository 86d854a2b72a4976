"""Edges in a canonical order, so that the same graphs give the same numbers from any format."""

import numpy as np

from nonlinlab.errors import UserError


def merged_edges(
    edges: np.ndarray, weights: np.ndarray | None, nodes: int, directed: bool, source: str
) -> tuple[np.ndarray, np.ndarray | None]:
    """Sorted by target and source. Parallel edges add up if weights are given, and are otherwise one edge."""

    def with_reverse(keys: np.ndarray) -> np.ndarray:
        return np.concatenate([keys, keys % nodes * nodes + keys // nodes])

    keys = edges[1].astype(np.int64) * nodes + edges[0]
    if weights is None:
        keys = np.sort(keys if directed else with_reverse(keys))
        keys = keys[np.diff(keys, prepend=-1) > 0]
    else:
        keys, places = np.unique(keys, return_inverse=True)
        weights = np.bincount(places, weights)
        if not directed:
            both = np.tile(weights, 2)
            keys, places = np.unique(with_reverse(keys), return_inverse=True)
            weights = np.empty(len(keys))
            weights[places] = both
            if not np.allclose(weights[places], both, rtol=1e-6, atol=0):
                raise UserError(
                    f"{source}: an edge is listed both ways with different weights. "
                    "If the graph is directed, set data.directed=true."
                )
    return np.stack([keys % nodes, keys // nodes]), None if weights is None or (weights == 1).all() else weights
