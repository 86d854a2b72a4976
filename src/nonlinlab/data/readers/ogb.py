"""The raw folders of the Open Graph Benchmark (Hu et al., 2020), with their splits."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from nonlinlab.data.datasets.dataset import Split
from nonlinlab.data.datasets.graphs import Graphs
from nonlinlab.data.datasets.targets import Labels, label_columns
from nonlinlab.data.readers import features
from nonlinlab.data.readers.arrays import Arrays
from nonlinlab.data.readers.marks import require_disjoint
from nonlinlab.data.readers.options import Options, column_key
from nonlinlab.data.tables.layout import find_layout
from nonlinlab.errors import UserError, listed
from nonlinlab.files.texts import Folder, read_text


def recognises(folder: Folder) -> bool:
    return "num-node-list.csv" in folder.names


def read(folder: Folder, options: Options, per_node: bool) -> Graphs:
    files = _files(folder, options)
    sizes, counts = (_counts(files, name) for name in ("num-node-list", "num-edge-list"))
    if len(counts) != len(sizes) or not sizes.all():
        raise UserError(f"{folder.path}: each graph needs a node, and a row in both num-node-list and num-edge-list.")
    if per_node != (len(sizes) == 1):
        raise UserError(f"{folder.path} holds {len(sizes):,} graph(s); use data={'graphs' if per_node else 'nodes'}.")
    nodes, edge_count = int(sizes.sum()), int(counts.sum())
    count = nodes if per_node else len(sizes)

    ends = files.check("edge", files.require(None, "edge"), edge_count, 2)
    ends = files.indices("edge", ends, np.repeat(sizes, counts)[:, None])
    x = files.get("x", "node-feat")
    x = x if x is None else files.check("node-feat", x, nodes, "features")
    has_codes = x is not None and x.dtype.kind == "i"
    return Graphs(
        sizes,
        ends.T + np.repeat(np.cumsum(sizes) - sizes, counts),
        ids=np.arange(count),
        labels=_labels(files, count, "node-label" if per_node else "graph-label"),
        **features.as_arguments(features.from_matrix(x, files.source, "node-feat", options, has_codes)),
        groups=files.groups(count),
        edge_features=features.named_arrays(files, "edges", lambda name: files.for_each(name, edge_count), "edge-feat"),
        graph_features=features.named_arrays(files, "graphs", lambda name: files.for_each(name, count)),
        split=_split(folder.path.absolute().parent / "split", options, count) if folder.path.name == "raw" else None,
        directed=options.is_directed(False),
        per_node=per_node,
        source=files.source,
        reading=options.close(folder.path, files.unused() + folder.unused()),
    )


def _files(folder: Folder, options: Options) -> Arrays:
    """Each CSV file as an array of its name."""
    paths = {name.removesuffix(".csv"): folder.take(name) for name in folder.names if name.endswith(".csv")}
    return Arrays(str(folder.path), paths, lambda name: _numbers(paths[name] or folder.path, name), options)


def _numbers(path: Path, name: str) -> np.ndarray:
    """Among labels, an empty line is a row: that of a sample with none."""
    text, are_labels = read_text(path), name.endswith("label")
    _, separator = find_layout(text.lstrip().split("\n", 1)[:1], None)
    try:
        return pd.read_csv(io.StringIO(text), sep=separator, header=None, skip_blank_lines=not are_labels).to_numpy()
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise UserError(f"{path} cannot be read: {str(error).strip()}") from None


def _counts(files: Arrays, name: str) -> np.ndarray:
    return files.indices(name, files.check(name, files.require(None, name), "graphs", 1), 2**31)[:, 0]


def _labels(files: Arrays, count: int, usual: str) -> Labels | None:
    name = files.claim(None, usual)
    if name is None:
        return None
    options, values = files.options, files.for_each(name, count)
    columns = label_columns(values, files.source)
    options.found += [column.name for column in columns]
    if options.label and not options.says("label", name):
        columns = [column for column in columns if options.says("label", column.name)]
    implied = "classification" if values.dtype.kind == "i" and len(columns) == 1 else None
    return Labels.read(columns, options, [name], implied) if columns else None


def _split(root: Path, options: Options, count: int) -> Split | None:
    schemes = {column_key(path.name): path for path in sorted(root.glob("*")) if path.is_dir()}
    options.found += [path.name for path in schemes.values()]
    if (named := column_key(options.columns.get("split", ""))) in schemes:
        options.matched.add(("columns.split", named))
        schemes = {named: schemes[named]}
    if not schemes or (options.resplit and len(schemes) > 1):
        return None
    if len(schemes) > 1:
        raise UserError(f"{root} holds the splits {listed(schemes)}. Choose with data.columns.split=NAME.")
    (path,) = schemes.values()
    files = _files(Folder(path), Options())
    parts = [files.indices(name, files.require(None, name), count) for name in ("train", "valid", "test")]
    split, options.reading.split = Split(*map(np.unique, parts)), f"the folder split/{path.name}"
    require_disjoint(split, np.arange(count), f"{path} puts sample")
    return split
