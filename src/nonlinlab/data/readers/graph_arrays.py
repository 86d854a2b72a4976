"""Graphs in npz files: dense A and X as in the paper, or one graph as compressed sparse rows."""

from pathlib import Path

import numpy as np

from nonlinlab.data.datasets.graphs import Graphs
from nonlinlab.data.limits import require_memory
from nonlinlab.data.readers import node_features
from nonlinlab.data.readers.arrays import Arrays, open_npz
from nonlinlab.data.readers.marks import read_split
from nonlinlab.data.readers.options import Options
from nonlinlab.errors import UserError


def read(path: Path, options: Options, per_node: bool) -> Graphs:
    arrays = open_npz(path, options)
    compressed = per_node and "adj_indptr" in arrays.names
    sizes, edges, weights, x = _compressed(arrays) if compressed else _dense(arrays, per_node)
    count = int(sizes[0]) if per_node else len(sizes)
    x = x if x is None or x.dtype == np.float32 else x.astype(np.float64)
    return Graphs(
        sizes,
        edges,
        ids=arrays.ids(count),
        labels=arrays.labels(arrays.targets(count, "y", "labels")),
        weights=None if options.says("ignore", "weight") else weights,
        **node_features.from_matrix(x, str(path), "X", options),
        split=read_split(arrays, count),
        directed=options.is_directed(not compressed),
        per_node=per_node,
        source=str(path),
        reading=options.close(path, arrays.unused()),
    )


Parts = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]


def unpad(a: np.ndarray, x: np.ndarray | None, sizes: np.ndarray) -> Parts:
    """Sizes, edges, weights and features of padded dense graphs. Row i of A gathers from the columns."""
    present = np.arange(a.shape[1]) < sizes[:, None]
    graph, target, source = np.nonzero((a != 0) & present[:, None] & present[:, :, None])
    edges = np.stack([source, target]) + (np.cumsum(sizes) - sizes)[graph]
    return sizes, edges, a[graph, target, source].astype(np.float64), None if x is None else x[present]


def _dense(arrays: Arrays, per_node: bool) -> Parts:
    a, x = arrays.require("adjacency", "A"), arrays.get("x", "X")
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
    return unpad(a, x, sizes.astype(np.int64))


def _compressed(arrays: Arrays) -> Parts:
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
        features = matrix("attr")
        require_memory(16.0 * features.shape[0] * features.shape[1], f"The node features of {arrays.source}")
        x = features.toarray()
    if a.shape[0] != a.shape[1]:
        raise UserError(f"{arrays.source}: the adjacency matrix must be square, not {list(a.shape)}.")
    if x is not None:
        arrays.check("attr", x, a.shape[0], "features")
    return np.array(a.shape[:1]), np.stack([a.col, a.row]), a.data.astype(np.float64), x
