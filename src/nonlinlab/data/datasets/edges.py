"""Edges in a canonical order, so that the same graphs give the same numbers from any format."""

import numpy as np

from nonlinlab.errors import UserError


def merged_edges(
    edges: np.ndarray, weights: np.ndarray | None, kinds: np.ndarray | None, nodes: int, directed: bool, source: str
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """The edges sorted by target and source, their weights, and with `kinds` the given edge that each stands for.

    Parallel edges of one kind add up if weights are given, and are otherwise one edge.
    """
    pairs = edges[1].astype(np.int64) * nodes + edges[0]
    listed = len(pairs)
    if not directed:
        pairs = np.concatenate([pairs, edges[0].astype(np.int64) * nodes + edges[1]])
    if weights is None and kinds is None:
        pairs = np.sort(pairs)
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        return np.stack([pairs % nodes, pairs // nodes]), None, None

    def refuse(what: str) -> UserError:
        advice = "If the graph is directed, set data.directed=true."
        return UserError(f"{source}: an edge is listed both ways with different {what}. {advice}")

    pairs, places = np.unique(pairs, return_inverse=True)
    rows = None
    if kinds is not None:
        pair_of, keys = places, places * (kinds.max(initial=0) + 1) + np.resize(kinds, len(places))
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        pairs, rows = pairs[pair_of[first]], first % max(1, listed)
        # Where a pair is listed both ways, each way must have the kinds of the other.
        if (np.isin(pair_of[listed:], pair_of[:listed]) & ~np.isin(places[listed:], places[:listed])).any():
            raise refuse("features")
    if weights is not None:
        weights = np.bincount(places[:listed], weights, len(pairs))
        if not directed:
            both = np.tile(weights[places[:listed]], 2)
            weights[places] = both
            if not np.allclose(weights[places], both, rtol=1e-6, atol=0):
                raise refuse("weights")
    return np.stack([pairs % nodes, pairs // nodes]), None if weights is None or (weights == 1).all() else weights, rows
