"""PyTorch Geometric's data sets, and the Planetoid files that its reader opens."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from nonlinlab.data.dataset import Split
from nonlinlab.data.graph_options import GraphOptions
from nonlinlab.data.graphs import Graphs
from nonlinlab.data.targets import Labels
from nonlinlab.errors import UserError


def convert(dataset: Any, options: GraphOptions, source: str = "the PyG data set") -> Graphs:
    """From any sequence of PyG `Data`."""
    graphs = list(dataset)
    if not graphs or (options.per_node and len(graphs) > 1):
        raise UserError(
            f"{source} has {len(graphs)} graphs, which data={'nodes' if options.per_node else 'graphs'} cannot use."
        )

    def joined(name: str) -> np.ndarray | None:
        if getattr(graphs[0], name, None) is None:
            return None
        values = np.concatenate([np.atleast_1d(getattr(graph, name).detach().numpy()) for graph in graphs])
        if name != "y" and not np.isfinite(values).all():
            raise UserError(
                f"{source}: {name} is NaN or infinite in row {np.argwhere(~np.isfinite(values))[0, 0] + 1}."
            )
        return values

    sizes = np.array([graph.num_nodes for graph in graphs])
    for number, graph in enumerate(graphs):
        if graph.edge_index is None or ((graph.edge_index < 0) | (graph.edge_index >= graph.num_nodes)).any():
            raise UserError(f"{source}: graph {number} lacks an edge_index, or has an edge to an unknown node.")
    starts = np.cumsum(sizes) - sizes
    count = int(sizes[0]) if options.per_node else len(graphs)
    x, y = joined("x"), joined("y")
    if y is not None and len(y) != count and (options.per_node or graphs[0].y.numel() == graphs[0].num_nodes):
        raise UserError(f"{source} has {len(y)} labels for {count} samples. Labels of nodes need data=nodes.")
    masks = [joined(f"{part}_mask") for part in Split._fields] if options.per_node else [None]
    # Some data sets have a column of masks for each of several splits.
    parts = [np.flatnonzero(mask.reshape(count, -1)[:, 0]) for mask in masks if mask is not None]
    return Graphs(
        sizes,
        np.concatenate([graph.edge_index.numpy() + start for graph, start in zip(graphs, starts, strict=True)], 1),
        ids=np.arange(count),
        labels=None if y is None else Labels.of(y.reshape(count, -1), source, options.task),
        weights=joined("edge_weight"),
        numeric=None if x is None else x.reshape(len(x), -1).astype(np.promote_types(x.dtype, np.float32)),
        split=Split(*parts) if len(parts) == 3 else None,
        directed=options.is_directed(True),
        per_node=options.per_node,
        source=source,
    )


def recognises(files: dict[str, Path]) -> bool:
    return any(name.startswith("ind.") and name.endswith(".graph") for name in files)


def read(files: dict[str, Path], options: GraphOptions) -> Graphs:
    graph = next(path for name, path in files.items() if name.endswith(".graph"))
    try:
        from torch_geometric.io import read_planetoid_data
    except ImportError:
        raise UserError("Planetoid files need PyTorch Geometric: install nonlinlab's pyg extra.") from None
    name = graph.name.split(".")[1].lower()
    for part in ("x", "tx", "allx", "y", "ty", "ally", "graph"):
        _refuse_code(graph.with_name(f"ind.{name}.{part}"))
    return convert([read_planetoid_data(str(graph.parent), name)], options, str(graph.parent))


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
