"""PyTorch Geometric's data sets, and the Planetoid files that its reader opens."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from nonlinlab.data.datasets.graphs import Graphs
from nonlinlab.data.readers import features
from nonlinlab.data.readers.arrays import Arrays
from nonlinlab.data.readers.marks import read_split
from nonlinlab.data.readers.options import Options
from nonlinlab.errors import UserError
from nonlinlab.files.texts import Folder

_PICKLES = ("x", "tx", "allx", "y", "ty", "ally", "graph")


def convert(dataset: Any, options: Options, per_node: bool, source: str = "the PyG data set") -> Graphs:
    """From any sequence of PyG `Data`."""
    graphs = list(dataset)
    if not graphs or (per_node and len(graphs) > 1):
        raise UserError(
            f"{source} has {len(graphs)} graphs, which data={'nodes' if per_node else 'graphs'} cannot use."
        )

    def joined(name: str) -> np.ndarray:
        parts: list[Any] = [getattr(graph, name, None) for graph in graphs]
        if lacking := [number for number, part in enumerate(parts) if part is None]:
            raise UserError(f"{source}: graph {lacking[0]} lacks {name}, which others have.")
        try:
            return np.concatenate(
                [np.atleast_1d(part.detach() if isinstance(part, Tensor) else part) for part in parts]
            )
        except ValueError as error:
            raise UserError(f"{source}: the graphs' {name} cannot be joined: {error}") from None

    names = dict.fromkeys(name for graph in graphs for name in sorted(graph.keys()))
    arrays = Arrays(source, [name for name in names if name not in ("edge_index", "num_nodes")], joined, options)
    sizes = np.array([graph.num_nodes for graph in graphs])
    for number, graph in enumerate(graphs):
        if graph.edge_index is None or ((graph.edge_index < 0) | (graph.edge_index >= graph.num_nodes)).any():
            raise UserError(f"{source}: graph {number} lacks an edge_index, or has an edge to an unknown node.")
    starts = np.cumsum(sizes) - sizes
    edges = np.concatenate([graph.edge_index.numpy() + start for graph, start in zip(graphs, starts, strict=True)], 1)
    count = int(sizes[0]) if per_node else len(graphs)

    def of_graphs(name: str) -> np.ndarray:
        """PyG's users store a graph's vector with or without a first axis of 1."""
        if len({np.shape(graph[name]) for graph in graphs if name in graph}) > 1:
            raise UserError(f"{source}: {name} must have the same shape in every graph, to be a graph's feature.")
        return joined(name).reshape(len(graphs), -1)

    targets = {name: joined(name) for name in arrays.claim_labels("y")}
    for y in targets.values():
        if len(y) != count and (per_node or len(y) == sizes.sum() or y.size % count):
            raise UserError(f"{source} has {len(y)} labels for {count} samples. Labels of nodes need data=nodes.")
    x = arrays.get("x", "x")
    has_codes = x is not None and x.dtype.kind in "iu"
    if x is not None:
        x = arrays.check("x", x.reshape(len(x), -1), int(sizes.sum()), "features")
        x = x.astype(np.promote_types(x.dtype, np.float32))
    of_edges = features.named_arrays(arrays, "edges", lambda name: arrays.for_each(name, edges.shape[1]))
    name = None if options.says("ignore", "weight", "edge_weight") else arrays.claim("weight", "edge_weight")
    return Graphs(
        sizes,
        edges,
        ids=np.arange(count),
        labels=arrays.labels({name: y.reshape(count, -1) for name, y in targets.items()}),
        weights=arrays.check(name, joined(name).ravel(), edges.shape[1]) if name and edges.size else None,
        **features.as_arguments(features.from_matrix(x, source, "x", options, has_codes)),
        groups=arrays.groups(count),
        edge_features=of_edges,
        graph_features=features.named_arrays(arrays, "graphs", of_graphs),
        split=read_split(arrays, count),
        directed=options.is_directed(True),
        per_node=per_node,
        source=source,
        reading=options.close(source, arrays.unused()),
    )


def recognises(folder: Folder) -> bool:
    return any(name.startswith("ind.") and name.endswith(".graph") for name in folder.names)


def read(folder: Folder, options: Options, per_node: bool) -> Graphs:
    name, *others = {name.split(".")[1] for name in folder.names if name.startswith("ind.")}
    if others:
        raise UserError(f"{folder.path} holds several Planetoid data sets; keep each in its own folder.")
    try:
        from torch_geometric.io import read_planetoid_data
    except ImportError:
        raise UserError("Planetoid files need PyTorch Geometric: install nonlinlab's pyg extra.") from None
    for part in _PICKLES:
        _refuse_code(folder.path / f"ind.{name}.{part}")
    for part in (*_PICKLES, "test.index"):
        folder.take(f"ind.{name}.{part}")
    options.reading.unused += folder.unused()
    return convert([read_planetoid_data(str(folder.path), name)], options, per_node, str(folder.path))


class _DataOnly(pickle.Unpickler):
    """Reads a pickle without building any of its objects, and fails at a name that is not a container's."""

    _ALLOWED = frozenset({
        "__builtin__.list", "__builtin__.object", "builtins.list", "builtins.object", "collections.defaultdict",
        "copy_reg._reconstructor", "numpy.dtype", "numpy.ndarray", "numpy.core.multiarray._reconstruct",
        "numpy._core.multiarray._reconstruct", "scipy.sparse.csr.csr_matrix", "scipy.sparse._csr.csr_matrix",
    })  # fmt: skip

    class Placeholder(dict[Any, Any]):
        def __init__(self, *args: Any) -> None: ...
        def __setstate__(self, state: Any) -> None: ...

    def find_class(self, module: str, name: str) -> type:
        if f"{module}.{name}" not in self._ALLOWED:
            raise pickle.UnpicklingError(f"it would run {module}.{name}")
        return self.Placeholder


def _refuse_code(path: Path) -> None:
    try:
        with path.open("rb") as file:
            _DataOnly(file, encoding="latin1").load()
    except (OSError, EOFError, pickle.UnpicklingError) as error:
        raise UserError(f"{path} is not a Planetoid file: {error}") from None
