"""`data=graphs` and `data=nodes`: find the format, and hand over to its reader."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nonlinlab.data import graph_arrays, graph_tables, pyg, tu
from nonlinlab.data.graph_options import GraphOptions
from nonlinlab.data.graphs import Graphs
from nonlinlab.errors import UserError


def read_graphs(
    path: str | None = None,
    dataset: Any = None,
    task: str = "auto",
    label: str | Sequence[str] | None = None,
    directed: bool | None = None,
    categorical: Sequence[str] = (),
    ignore: Sequence[str] = (),
    per_node: bool = False,
) -> Graphs:
    """Graphs from a TU folder, a folder of tables, an npz file, a Planetoid folder or a PyG data set."""
    options = GraphOptions(task, _names(label or ()), directed, _names(categorical), _names(ignore), per_node)
    if dataset is not None:
        return pyg.convert(dataset, options)
    if path is None:
        raise UserError("data.path is not set.")
    location = Path(path)
    if not location.exists():
        raise UserError(f"{path} does not exist.")
    if location.suffix.lower() == ".npz":
        return graph_arrays.read(location, options)
    for folder in (location, location / "raw"):
        files = {file.name.lower(): file for file in sorted(folder.glob("[!.]*")) if file.is_file()}
        for reader in (graph_tables, tu, pyg):
            if reader.recognises(files):
                return reader.read(files, options)
    raise UserError(
        f"{path} is neither an npz file nor a folder with nodes and edges tables (.csv or .parquet), "
        "TU files (NAME_A.txt) or Planetoid files."
    )


def read_nodes(**options: Any) -> Graphs:
    """One graph whose nodes are the samples; the options are those of `read_graphs`."""
    return read_graphs(**options, per_node=True)


def _names(value: str | Sequence[str]) -> list[str]:
    return [value] if isinstance(value, str) else [str(name) for name in value]
