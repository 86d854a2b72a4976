"""Folders in the format of the TU collection (Morris et al., 2020)."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from nonlinlab.data.datasets.features import Features
from nonlinlab.data.datasets.graphs import Graphs
from nonlinlab.data.datasets.targets import Labels
from nonlinlab.data.readers import features
from nonlinlab.data.readers.options import Options
from nonlinlab.data.tables.columns import Column
from nonlinlab.data.tables.layout import find_layout, is_blank
from nonlinlab.errors import UserError
from nonlinlab.files.texts import Folder, read_text

_OPTIONAL = ("graph_labels", "graph_attributes", "node_labels", "node_attributes", "edge_labels", "edge_attributes")


def recognises(folder: Folder) -> bool:
    return any(name.endswith("_a.txt") for name in folder.names)


def read(folder: Folder, options: Options, per_node: bool) -> Graphs:
    prefix, *others = {name.removesuffix("a.txt") for name in folder.names if name.endswith("_a.txt")}
    if others:
        raise UserError(f"{folder.path} holds several TU data sets; keep each in its own folder.")
    if per_node:
        raise UserError(f"{folder.path} holds many graphs; use data=graphs.")
    present = [part for part in _OPTIONAL if f"{prefix}{part}.txt" in folder.names]
    options.found += present
    present = [part for part in present if not options.says("ignore", part, part.removesuffix("s"))]

    def columns(part: str, rows: int | None = None) -> list[Column]:
        path = None if part in _OPTIONAL and part not in present else folder.take(f"{prefix}{part}.txt")
        found = [] if path is None else _columns(path, part.removesuffix("s"))
        if found and rows is not None and len(found[0].cells) != rows:
            raise UserError(f"{path} has {len(found[0].cells)} rows, but should have {rows}.")
        return found

    owner = _owners(columns("graph_indicator"), folder.path)
    sizes = np.bincount(owner)
    ends = columns("a")
    if len(ends) not in (0, 2):
        raise UserError(f"{ends[0].source} must have two columns, not {len(ends)}.")
    edges = np.array([_indices(end, len(owner), "node") for end in ends], np.int64).reshape(2, -1)
    if ends:
        ends[1].refuse(owner[edges[0]] != owner[edges[1]], "the edge to node {} joins two graphs.")

    kinds = {"graph_labels": "classification", "graph_attributes": "regression"}
    as_features = [part for part in kinds if options.says("graph_features", part, part.removesuffix("s"))]
    order = [part for part in kinds if part in present and part not in as_features]
    order.sort(key=lambda part: (not options.says("label", part), kinds[part] != options.task))
    labels = Labels.read(columns(order[0], len(sizes)), options, order[:1], kinds[order[0]]) if order else None

    attributes = columns("node_attributes", len(owner))
    x = np.stack([column.numbers() for column in attributes], 1) if attributes else None
    of_nodes = features.from_matrix(x, attributes[0].source if attributes else "", "node_attributes", options)
    for column in columns("node_labels", len(owner)):
        if options.says("ignore", column.name):
            options.reading.unused.append(column.name)
            continue
        of_nodes.categorical.append(column)
        if options.says("keep", column.name, "node_labels") | options.says("categorical", column.name, "node_labels"):
            of_nodes.vouched = [*(of_nodes.vouched or ()), column.name]

    def further(owner: str, rows: int) -> Features | None:
        parts = [part for part in present if part.startswith(owner[:-1])]
        named = [part for part in parts if options.says(f"{owner[:-1]}_features", part, part.removesuffix("s"))]
        return features.further(owner, [(p, columns(p, rows), p.endswith("labels")) for p in named], options)

    return Graphs(
        sizes,
        edges,
        ids=np.arange(1, len(sizes) + 1),
        labels=labels,
        **features.as_arguments(of_nodes),
        edge_features=further("edges", edges.shape[1]),
        graph_features=further("graphs", len(sizes)),
        directed=options.is_directed(True),
        source=str(folder.path),
        reading=options.close(folder.path, folder.unused()),
    )


def _owners(indicator: list[Column], folder: Path) -> np.ndarray:
    """Each node's graph."""
    if len(indicator) != 1:
        raise UserError(f"{folder} needs a file NAME_graph_indicator.txt with each node's graph, one to a line.")
    owner = _indices(indicator[0], 2**62, "graph")
    steps = np.diff(owner, prepend=-1)
    indicator[0].refuse(steps < 0, "graph {} is out of order; graphs count up from 1.")
    empty = (owner - steps)[np.argmax(steps > 1)] + 2
    indicator[0].refuse(steps > 1, f"graph {empty} has no nodes; the next is {{}}.")
    return owner


def _columns(path: Path, name: str) -> list[Column]:
    text = read_text(path)
    if not text.strip():
        if name != "a":  # graphs may have no edges
            raise UserError(f"{path} is empty.")
        return []
    first = text.lstrip().split("\n", 1)[0].strip()
    _, separator = find_layout([first], None)
    try:
        frame = pd.read_csv(
            io.StringIO(text.lstrip()),
            sep=separator,
            header=None,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        raise UserError(f"{path} cannot be read: {str(error).strip()}") from None
    frame.index += 1 + text[: len(text) - len(text.lstrip())].count("\n")
    lines = np.array(text.split("\n"), dtype=object) if frame.isna().to_numpy().any() else None
    if lines is not None:  # an empty row is skipped, but a row that says NaN is not
        frame = frame[[not is_blank(line) for line in lines[frame.index - 1]]]
        if first.endswith(separator) and frame.iloc[:, -1].isna().all():
            frame = frame.iloc[:, :-1]
    names = [name] if frame.shape[1] == 1 else [f"{name}_{i}" for i in frame.columns]
    return [
        Column(cells, str(path), name, separator != ",") for (_, cells), name in zip(frame.items(), names, strict=True)
    ]


def _indices(column: Column, count: int, what: str) -> np.ndarray:
    """From 1-based numbers to 0-based indices."""
    numbers = column.numbers()
    column.refuse((numbers < 1) | (numbers > count) | (numbers % 1 != 0), f"there is no {what} {{}}.")
    return numbers.astype(np.int64) - 1
