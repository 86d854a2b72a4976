"""Graphs in npz files: dense A and X as in the paper, or one graph as compressed sparse rows or a list of edges."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nonlinlab.data.datasets.graphs import Graphs
from nonlinlab.data.limits import require_memory
from nonlinlab.data.readers import features
from nonlinlab.data.readers.arrays import Arrays, open_npz
from nonlinlab.data.readers.marks import read_split
from nonlinlab.data.readers.options import Options
from nonlinlab.errors import UserError


class _Layout(NamedTuple):
    sizes: np.ndarray
    edges: np.ndarray
    weights: np.ndarray | None
    x: np.ndarray | None
    of_edges: Callable[[str], np.ndarray]  # an array of edge features, with a row for each of `edges`
    directed: bool


def read(path: Path, options: Options, per_node: bool) -> Graphs:
    arrays = open_npz(path, options)
    is_listed = arrays.find("edges") and not (arrays.find("A") or "adjacency" in options.columns)
    if is_listed and not per_node:
        raise UserError(f"{path} lists the edges of one graph; use data=nodes.")
    if per_node and "adj_indptr" in arrays.names:
        layout = _compressed(arrays)
    else:
        layout = _listed(arrays) if is_listed else _dense(arrays, per_node)
    count = int(layout.sizes[0]) if per_node else len(layout.sizes)
    x = layout.x if layout.x is None or layout.x.dtype == np.float32 else layout.x.astype(np.float64)
    return Graphs(
        layout.sizes,
        layout.edges,
        ids=arrays.ids(count),
        labels=arrays.labels(arrays.targets(count, "y", "labels", "node_labels")),
        weights=None if options.says("ignore", "weight") else layout.weights,
        **features.as_arguments(features.from_matrix(x, str(path), "node_features" if is_listed else "X", options)),
        groups=arrays.groups(count),
        edge_features=features.named_arrays(arrays, "edges", layout.of_edges),
        graph_features=features.named_arrays(arrays, "graphs", lambda name: arrays.for_each(name, count)),
        split=read_split(arrays, count),
        directed=options.is_directed(layout.directed),
        per_node=per_node,
        source=str(path),
        reading=options.close(path, arrays.unused()),
    )


def unpad(
    a: np.ndarray, x: np.ndarray | None, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
    """Sizes, edges, weights and features of padded dense graphs. Row i of A gathers from the columns."""
    graph, target, source = entries = _entries(a, sizes)
    edges = np.stack([source, target]) + (np.cumsum(sizes) - sizes)[graph]
    return sizes, edges, a[entries].astype(np.float64), None if x is None else x[_present(a, sizes)]


def _present(a: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.arange(a.shape[1]) < sizes[:, None]


def _entries(a: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, ...]:
    present = _present(a, sizes)
    return np.nonzero((a != 0) & present[:, None] & present[:, :, None])


def _dense(arrays: Arrays, per_node: bool) -> _Layout:
    a, x = arrays.require("adjacency", "A"), arrays.get("x", "X")
    given = a.shape
    if per_node:
        a, x = arrays.check("A", a, "nodes", "nodes")[None], None if x is None else x[None]
    arrays.check("A", a, "graphs", "nodes", a.shape[1] if a.ndim == 3 else "nodes")
    if x is not None:
        arrays.check("X", x, *a.shape[:2], "features")
    sizes = arrays.get(None, "num_nodes")
    if sizes is None:
        sizes = np.full(len(a), a.shape[1])
    elif not np.isin(arrays.check("num_nodes", sizes, len(a)), range(1, a.shape[1] + 1)).all():
        raise UserError(f"{arrays.source}: num_nodes must hold whole numbers from 1 to {a.shape[1]}.")
    counts = sizes.astype(np.int64)

    def of_edges(name: str) -> np.ndarray:
        values = arrays.load(name)
        if values.shape[: len(given)] != given:
            raise UserError(f"{arrays.source}: {name} must start with A's {list(given)}, not be {list(values.shape)}.")
        return values.reshape(*a.shape, -1)[_entries(a, counts)]

    return _Layout(*unpad(a, x, counts), of_edges, True)


def _listed(arrays: Arrays) -> _Layout:
    """The layout of Platonov et al., 2023."""
    ends = arrays.check("edges", arrays.require(None, "edges"), "edges", 2)
    x = arrays.check("node_features", arrays.require("x", "node_features", "X"), "nodes", "features")
    edges, name = arrays.indices("edges", ends, len(x)).T, arrays.claim("weight", "edge_weight")
    weights = arrays.check(name, arrays.load(name), len(ends)).astype(np.float64) if name else None
    return _Layout(np.array([len(x)]), edges, weights, x, lambda name: arrays.for_each(name, len(ends)), False)


def _compressed(arrays: Arrays) -> _Layout:
    """The layout of Shchur et al., 2018."""
    from scipy.sparse import coo_array, csr_array

    def matrix(prefix: str) -> coo_array:
        data, indices, indptr, shape = (
            arrays.require(None, f"{prefix}_{p}") for p in ("data", "indices", "indptr", "shape")
        )
        try:
            result = csr_array((arrays.check(f"{prefix}_data", data, "entries"), indices, indptr), tuple(shape))
            result.check_format()
        except (ValueError, TypeError) as error:
            raise UserError(f"{arrays.source}: the {prefix} arrays are not a CSR matrix: {error}") from None
        return result.tocoo()

    a, x = matrix("adj"), arrays.get("x", "attr_matrix")
    if "attr_indptr" in arrays.names:
        attributes = matrix("attr")
        require_memory(16.0 * attributes.shape[0] * attributes.shape[1], f"The node features of {arrays.source}")
        x = attributes.toarray()
    if a.shape[0] != a.shape[1]:
        raise UserError(f"{arrays.source}: the adjacency matrix must be square, not {list(a.shape)}.")
    if x is not None:
        arrays.check("attr", x, a.shape[0], "features")
    edges, weights = np.stack([a.col, a.row]), a.data.astype(np.float64)
    return _Layout(np.array(a.shape[:1]), edges, weights, x, lambda name: arrays.for_each(name, a.nnz), False)
