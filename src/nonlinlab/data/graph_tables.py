"""Graphs as tables of nodes, edges and graphs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from nonlinlab.data.columns import Column
from nonlinlab.data.graph_options import GraphOptions
from nonlinlab.data.graphs import Graphs
from nonlinlab.data.splits import from_column
from nonlinlab.data.tables import SUFFIXES, Table, column_key
from nonlinlab.data.targets import Labels
from nonlinlab.errors import UserError

_GRAPH = ("graph_id", "graph", "graphid")
_NODE = ("node_id", "node", "nodeid", "id")
_SOURCE = ("source", "src", "from")
_TARGET = ("target", "dst", "to")
_LABEL = ("label", "y", "target", "class")


def recognises(files: dict[str, Path]) -> bool:
    return any(name + suffix in files for name in ("nodes", "edges") for suffix in SUFFIXES)


def read(files: dict[str, Path], options: GraphOptions) -> Graphs:
    folder = next(iter(files.values())).parent
    nodes, edges = _table(files, "nodes", _NODE), _table(files, "edges", _SOURCE)
    if nodes is None or edges is None:
        raise UserError(f"{folder} needs both a nodes and an edges table (.csv, .tsv or .parquet).")
    node_ids = nodes.require(*_NODE)
    if len(node_ids.cells) == 0:
        raise UserError(f"{nodes.source} has no rows.")

    samples: Table | None
    if options.per_node:
        samples, ids = nodes, node_ids.text()
        owner = np.zeros(len(ids), np.int64)
        if (graph := nodes.take(*_GRAPH)) is not None and len(graph.names[1]) > 1:
            raise UserError(f"{nodes.source} holds several graphs, but data=nodes takes one.")
        edges.take(*_GRAPH)
    else:
        samples = _table(files, "graphs", (*_GRAPH, "id"))
        ids, owner = _graphs(nodes.require(*_GRAPH), samples)

    order = np.argsort(owner, kind="stable")
    labels = _labels(samples, options) if samples else None
    split = samples.take("split") if samples else None
    ends = _edges(edges, node_ids, owner, ids)
    weights = edges.take("weight", "weights", "edge_weight")
    numeric, categorical = _features(nodes, options)
    hint = " If it is a category, add its name to data.categorical."
    return Graphs(
        np.bincount(owner),
        np.argsort(order)[ends],
        ids,
        labels,
        weights=weights.numbers() if weights else None,
        numeric=np.stack([column.numbers(hint=hint)[order] for column in numeric], 1) if numeric else None,
        numeric_names=[column.name for column in numeric],
        categorical=[replace(column, cells=column.cells.iloc[order]) for column in categorical],
        split=from_column(split) if split else None,
        directed=options.is_directed(False),
        per_node=options.per_node,
        source=str(folder),
    )


def _table(files: dict[str, Path], name: str, landmarks: tuple[str, ...]) -> Table | None:
    paths = [files[name + suffix] for suffix in SUFFIXES if name + suffix in files]
    if len(paths) > 1:
        raise UserError(f"Both {paths[0]} and {paths[1]} exist; keep one.")
    return Table(paths[0], landmarks) if paths else None


def _graphs(membership: Column, graphs: Table | None) -> tuple[np.ndarray, np.ndarray]:
    """The graphs' ids in the order of their table, or else of first mention, and each node's graph."""
    if graphs is None:
        owner, ids = pd.factorize(membership.text())
        return ids, owner
    listed = graphs.require(*_GRAPH, "id")
    ids = listed.text()
    listed.refuse(pd.Index(ids).duplicated(), "graph {} is listed twice.")
    owner = _places(membership, ids)
    membership.refuse(owner < 0, f"graph {{}} is not in {graphs.source}, so its label is missing.")
    listed.refuse(np.bincount(owner, minlength=len(ids)) == 0, "graph {} has no nodes.")
    return ids, owner


def _places(column: Column, names: np.ndarray | list[str]) -> np.ndarray:
    column.refuse(column.missing, f"{column.name} is missing.")
    codes, distinct = column.names
    return pd.Index(names, dtype="string").get_indexer(pd.Index(distinct, dtype="string"))[codes]


def _edges(edges: Table, node_ids: Column, owner: np.ndarray, graph_ids: np.ndarray) -> np.ndarray:
    """[2, edges] of rows of the node table. If edges name their graph, node ids may repeat between graphs."""
    node_ids.refuse(node_ids.missing, "the node's id is missing.")
    codes, names = node_ids.names
    graph = edges.take(*_GRAPH)
    edge_owner = np.zeros(1, np.int64)
    if graph is not None:
        edge_owner = _places(graph, graph_ids)
        graph.refuse(edge_owner < 0, "graph {} has no nodes.")
    keys = pd.Index(codes + len(names) * (owner if graph else 0))
    advice = " If ids restart in each graph, give the edges a graph_id column." if owner.any() and not graph else ""
    node_ids.refuse(keys.duplicated(), "node {} is listed twice." + advice)

    ends = []
    for column in (edges.require(*_SOURCE), edges.require(*_TARGET)):
        places = _places(column, names)
        rows = keys.get_indexer(places + len(names) * edge_owner)
        column.refuse((places < 0) | (rows < 0), f"the edge names node {{}}, which is not in {node_ids.source}.")
        ends.append(rows)
    column.refuse(owner[ends[0]] != owner[ends[1]], "the edge to node {} joins two graphs.")
    return np.stack(ends)


def _labels(samples: Table, options: GraphOptions) -> Labels | None:
    if options.label:
        present = any(column_key(name) in samples.columns for name in options.label)
        return Labels([samples.require(name) for name in options.label], options.task) if present else None
    # Among node features, a column named y is as likely a coordinate.
    column = samples.take(*(("label", "class") if options.per_node else _LABEL))
    return Labels([column], options.task) if column else None


def _features(nodes: Table, options: GraphOptions) -> tuple[list[Column], list[Column]]:
    ignored, named = set(map(column_key, options.ignore)), set(map(column_key, options.categorical))
    if unknown := sorted(named - set(nodes.columns)):
        raise UserError(f"{nodes.source} has no column {unknown[0]}. Its features: {', '.join(nodes.columns)}.")
    columns = [column for name, column in nodes.columns.items() if name not in ignored]
    categorical = [column for column in columns if column.name in named or not column.is_numeric]
    return [column for column in columns if column.name not in named and column.is_numeric], categorical
