"""`data=graphs` and `data=nodes`: find the format, and hand over to its reader."""

from pathlib import Path
from typing import Any

from nonlinlab.data.datasets.graphs import Graphs
from nonlinlab.data.readers import graph_arrays, graph_tables, ogb, pyg, tu
from nonlinlab.data.readers.options import Options
from nonlinlab.data.tables.table import SUFFIXES
from nonlinlab.errors import UserError, listed
from nonlinlab.files.texts import Folder, plain_name


def read_graphs(path: str | None = None, dataset: Any = None, *, per_node: bool = False, **choices: Any) -> Graphs:
    """Graphs from a TU folder, a folder of tables, an npz file, an OGB or Planetoid folder, or a PyG data set.

    The other arguments are the keys of `data=graphs`, such as `label` and `ignore`.
    """
    options = Options(**choices)
    if (path is None) == (dataset is None):
        raise UserError("Set one of data.path and data.dataset.")
    if path is None:
        return pyg.convert(dataset, options, per_node)
    location = Path(path).expanduser()
    if not location.exists():
        raise UserError(f"{path} does not exist.")
    if location.suffix.lower() == ".npz":
        return graph_arrays.read(location, options, per_node)
    if location.is_file() and plain_name(location).endswith(SUFFIXES):
        raise UserError(f"{path} is one table. Give the folder of the nodes and edges tables, or use data=smiles.")
    for folder in (Folder(location), Folder(location / "raw")):
        for reader in (graph_tables, tu, ogb, pyg):
            if reader.recognises(folder):
                return reader.read(folder, options, per_node)
    found = f" It has: {listed(Folder(location).unused())}." * location.is_dir()
    raise UserError(
        f"{path} is neither an npz file nor a folder with nodes and edges tables (.csv, .tsv or .parquet), "
        f"TU files (NAME_A.txt), OGB's raw files or Planetoid files.{found}"
    )


def read_nodes(path: str | None = None, **choices: Any) -> Graphs:
    """One graph whose nodes are the samples; the options are those of `read_graphs`."""
    return read_graphs(path, per_node=True, **choices)
