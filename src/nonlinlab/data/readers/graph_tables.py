"""Graphs as tables of nodes, edges and graphs."""

from dataclasses import replace

import numpy as np
import pandas as pd

from nonlinlab.data.datasets.graphs import Graphs
from nonlinlab.data.datasets.targets import Labels
from nonlinlab.data.readers import features
from nonlinlab.data.readers.ids import Ids
from nonlinlab.data.readers.marks import claim_marks, read_split
from nonlinlab.data.readers.options import Options
from nonlinlab.data.tables.columns import Column
from nonlinlab.data.tables.table import SUFFIXES, Table
from nonlinlab.errors import UserError, listed
from nonlinlab.files.texts import Folder

_GRAPH = ("graph_id", "graph", "graphid")
_NODE = ("node_id", "node", "nodeid", "id")
_SOURCE = ("source", "src", "from")
_TARGET = ("target", "dst", "to")
WEIGHT_NAMES = ("weight", "weights", "edge_weight")
GRAPH_LABEL = ("label", "y", "target", "class")
_NODE_LABEL = ("label", "class", "target", ":label")  # among node features, y is as likely a coordinate


def recognises(folder: Folder) -> bool:
    return any(name + suffix in folder.names for name in ("nodes", "edges") for suffix in SUFFIXES)


def read(folder: Folder, options: Options, per_node: bool) -> Graphs:
    def table(name: str, *landmarks: str) -> Table | None:
        path = folder.take(*(name + suffix for suffix in SUFFIXES))
        return None if path is None else Table(path, [*_GRAPH, *landmarks], options)

    nodes, edges = table("nodes", *_NODE, *_NODE_LABEL, "split"), table("edges", *_SOURCE, *_TARGET, *WEIGHT_NAMES)
    if nodes is None or edges is None:
        raise UserError(
            f"{folder.path} needs both a nodes and an edges table (.csv, .tsv or .parquet). "
            f"It has: {listed(folder.names)}."
        )
    node_ids = Ids(nodes.require("node", *_NODE))
    if len(node_ids) == 0:
        raise UserError(f"{nodes.source} has no rows.")

    samples: Table | None
    if per_node:
        samples, ids, owner = nodes, node_ids, np.zeros(len(node_ids.codes), np.int64)
        if (graph := nodes.take("graph", *_GRAPH)) is not None and len(graph.names[1]) > 1:
            raise UserError(f"{nodes.source} holds several graphs, but data=nodes takes one.")
        edges.take("graph", *_GRAPH)
    else:
        samples = table("graphs", "id", *GRAPH_LABEL, "split")
        ids, owner = _graphs(nodes.require("graph", *_GRAPH), samples)

    order, ends = np.argsort(owner, kind="stable"), _edges(edges, node_ids, owner, ids)
    _refuse_total(node_ids, ends)
    groups = samples.groups(len(ids)) if samples else None
    of_edges, of_graphs = features.named_columns(edges, "edges"), features.named_columns(samples, "graphs")
    labels = read_labels(samples, _NODE_LABEL if per_node else GRAPH_LABEL) if samples else None
    split = read_split(samples, len(ids)) if samples else None
    if not per_node:
        _drop_marks(nodes, is_split=split is not None or options.resplit)
    weights, directed = _weights(edges, nodes), _is_directed(edges)
    of_nodes = features.from_table(nodes, order)
    tables = {"nodes": nodes, "edges": edges} | ({} if samples in (None, nodes) else {"graphs": samples})
    unused = [name for title, one in tables.items() if one for name in one.unused(title)]
    return Graphs(
        np.bincount(owner),
        np.argsort(order)[ends],
        ids.written(),
        labels,
        weights,
        **features.as_arguments(of_nodes),
        edge_features=of_edges,
        graph_features=of_graphs,
        groups=groups,
        split=split,
        directed=directed,
        per_node=per_node,
        source=str(folder.path),
        node_rows=replace(node_ids.column, cells=pd.Series(0, node_ids.column.cells.index[order])),
        reading=options.close(folder.path, unused + folder.unused()),
    )


def _graphs(membership: Column, graphs: Table | None) -> tuple[Ids, np.ndarray]:
    """The graphs in the order of their table, or else of first mention, and each node's graph."""
    if graphs is None:
        ids = Ids(membership)
        return ids, ids.codes
    ids = Ids(graphs.require("graph", *_GRAPH, "id"))
    ids.refuse_repeats("graph")
    owner = ids.find(membership)
    membership.refuse(owner < 0, f"graph {{}} is not in {graphs.source}, so its label is missing.")
    ids.column.refuse(np.bincount(owner, minlength=len(ids)) == 0, "graph {} has no nodes.")
    return ids, owner


def _edges(edges: Table, nodes: Ids, owner: np.ndarray, graphs: Ids) -> np.ndarray:
    """[2, edges] of rows of the node table. If edges name their graph, node ids may repeat between graphs."""
    graph = edges.take("graph", *_GRAPH)
    edge_owner = np.zeros(1, np.int64)
    if graph is not None:
        edge_owner = graphs.find(graph)
        graph.refuse(edge_owner < 0, "graph {} has no nodes.")
    keys = pd.Index(nodes.codes + len(nodes) * (owner if graph else 0))
    advice = " If ids restart in each graph, give the edges a graph_id column." if owner.any() and not graph else ""
    nodes.column.refuse(keys.duplicated(), "node {} is listed twice." + advice)

    ends = []
    for column in (edges.require("source", *_SOURCE), edges.require("target", *_TARGET)):
        places = nodes.find(column)
        rows = keys.get_indexer(places + len(nodes) * edge_owner)
        column.refuse((places < 0) | (rows < 0), f"the edge names node {{}}, which is not in {nodes.column.source}.")
        ends.append(rows)
    column.refuse(owner[ends[0]] != owner[ends[1]], "the edge to node {} joins two graphs.")
    return np.stack(ends)


def _refuse_total(nodes: Ids, ends: np.ndarray) -> None:
    """A spreadsheet's last row may sum up the others."""
    last = len(nodes.codes) - 1
    if nodes.keys[nodes.codes[last]].lower() in ("total", "totals", "grand total", "sum") and not (ends == last).any():
        nodes.column.fail(last, "{} is in no edge, and looks like a row of totals. Delete it.")


def read_labels(samples: Table, usual: tuple[str, ...]) -> Labels | None:
    names = samples.claim_labels(*usual)
    columns = [part for name in names for part in samples.column[name].parts()]
    return Labels.read(columns, samples.options, names) if names else None


def _drop_marks(nodes: Table, is_split: bool) -> None:
    """Among the nodes of many graphs, marks of a split are no features, and no split either."""
    marks = [name for name in claim_marks(nodes) if not nodes.leave_out(name)]
    if marks and not is_split:
        raise UserError(
            f"{nodes.source} marks a split in {marks[0]}, but the samples are graphs. "
            f"Move it to the graphs table, or set data.ignore=[{marks[0]}]."
        )
    nodes.options.reading.unused += [f"{name} in nodes" for name in marks]


def _weights(edges: Table, nodes: Table) -> np.ndarray | None:
    name = edges.claim("weight", *WEIGHT_NAMES)
    if name is None:
        return None
    if nodes.find(name) is None and edges.leave_out(name):  # a node column of the same name comes first
        edges.left[name] = None
        return None
    return edges.column[name].numbers()


def _is_directed(edges: Table) -> bool:
    """Gephi, for one, says it of each edge."""
    options = edges.options
    for name in map(edges.find, ("type", "directed") if options.directed is None and options.inherited is None else ()):
        if name is not None and not edges.leave_out(name):
            column = edges.column[name]
            words = ["directed"] if column.name == "type" else ["true", "1", "yes"]
            codes, text = column.distinct
            problem = f"{column.name} is {{}}. Set data.directed=true, or to read every edge both ways, false."
            column.refuse(text.str.lower().isin(words).to_numpy(bool)[codes], problem)
    return options.is_directed(False)
