import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import molecule_tables, write_tables

from nonlinlab.data import read_graphs, read_nodes
from nonlinlab.errors import UserError


def write_tu(folder, **parts):
    folder.mkdir(exist_ok=True)
    for part, text in parts.items():
        (folder / f"T_{part}.txt").write_text(text)
    return folder


@pytest.mark.parametrize("name", ["MUTAG", "ENZYMES", "IMDB-BINARY", "Acyclic"])
def test_tu_folders_read_as_pyg_reads_them(shared, name):
    from torch_geometric.io import read_tu_data

    theirs, slices, _ = read_tu_data(str(shared / "tu" / name), name)
    ours = read_graphs(shared / "tu" / name)
    spec = ours.describe(np.arange(len(ours)))
    assert np.array_equal(np.searchsorted(ours.edges[1], ours.ptr), slices["edge_index"])
    local = ours.edges - ours.ptr[np.searchsorted(ours.ptr, ours.edges[0], "right") - 1]
    assert np.array_equal(local[::-1], theirs.edge_index)
    np.testing.assert_allclose(ours.labels.encode(spec.target, spec.outputs).ravel(), theirs.y.ravel(), rtol=1e-6)
    if theirs.x is not None:
        np.testing.assert_allclose(ours.features(spec), theirs.x, rtol=1e-6)


def test_self_loops_stay_duplicates_merge_and_degrees_stand_in_for_features(tmp_path):
    edges = "1, 1\n1, 2\n2, 1\n1, 2\n\n"
    data = read_graphs(write_tu(tmp_path, A=edges, graph_indicator="1\n1\n2\n", graph_labels="-1\n1\n"))
    assert sorted(data.edges.T.tolist()) == [[0, 0], [0, 1], [1, 0]]
    np.testing.assert_allclose(data.features(data.describe(np.arange(2)))[:, 0], np.log1p([2, 1, 0]))


def test_the_same_graphs_in_every_format_are_the_same_data(tmp_path):
    from torch_geometric.data import Data

    rng = np.random.default_rng(0)
    upper = np.triu(rng.random((6, 4, 4)) < 0.5)
    a, x, y = upper | upper.swapaxes(1, 2), rng.normal(size=(6, 4, 2)).round(3), np.arange(6) % 2
    np.savez(tmp_path / "dense.npz", A=a, X=x, y=y)
    graph, source, target = np.nonzero(a)
    lines = lambda rows: "".join(", ".join(map(str, np.atleast_1d(row))) + "\n" for row in rows)  # noqa: E731
    write_tu(
        tmp_path / "tu",
        A=lines(np.c_[4 * graph + source + 1, 4 * graph + target + 1]),
        graph_indicator=lines(np.arange(24) // 4 + 1),
        node_attributes=lines(x.reshape(-1, 2)),
        graph_labels=lines(y),
    )

    tables = {
        "nodes": pd.DataFrame(
            {"graph": np.arange(24) // 4, "id": np.arange(24) % 4, "a": x[..., 0].ravel(), "b": x[..., 1].ravel()}
        ),
        "edges": pd.DataFrame(np.argwhere(upper)[::-1], columns=["graph", "src", "dst"]),
        "graphs": pd.DataFrame({"id": range(6), "y": y}),
    }
    tables["nodes"] = tables["nodes"].sort_values(["id", "graph"])
    write_tables(tmp_path / "csv", tables)
    (tmp_path / "parquet").mkdir()
    for name, table in tables.items():
        table.to_parquet(tmp_path / f"parquet/{name}.parquet")
    objects = [Data(torch.tensor(x[g]), torch.tensor(a[g]).nonzero().T, y=torch.tensor(y[g])) for g in range(6)]
    read = [read_graphs(tmp_path / name) for name in ("dense.npz", "tu", "csv", "parquet")] + [
        read_graphs(dataset=objects)
    ]
    assert len({data.fingerprint() for data in read}) == 1


SAVED_BY_PEOPLE = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ",").encode(),
    "tabs in UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "byte-order mark and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "title and empty rows": lambda text: (
        "Molecules, by graph_id\n\n" + text.replace("\nm3,", "\n,\n\nm3,") + "\n"
    ).encode(),
    "typographic minus": lambda text: text.replace("-", "−").encode(),
    "header in capitals": lambda text: text.replace("graph_id", " Graph ID").replace("label", "LABEL ").encode(),
    "spaces and an empty column": lambda text: text.replace(",", " , ").replace("\n", ",\n").encode(),
}


@pytest.mark.parametrize("style", SAVED_BY_PEOPLE)
def test_spreadsheet_habits_do_not_change_the_data(tmp_path, style):
    clean = read_graphs(write_tables(tmp_path, molecule_tables()))
    for path in tmp_path.glob("*.csv"):
        path.write_bytes(SAVED_BY_PEOPLE[style](path.read_text()))
    saved = read_graphs(tmp_path)
    assert saved.fingerprint() == clean.fingerprint() and list(saved.ids) == list(clean.ids)


@pytest.mark.parametrize(
    ("table", "column", "value", "message"),
    [
        ("edges", "target", "a99", "edges.csv, row 5: the edge names node 'a99'"),
        ("edges", "weight", "heavy", "edges.csv, row 5: weight is 'heavy'"),
        ("nodes", "charge", "NaN", "nodes.csv, row 5: charge is missing or NaN"),
        ("nodes", "charge", "12%", "nodes.csv, row 5: charge is '12%'"),
        ("nodes", "charge", "1,234", "nodes.csv, row 5: charge is '1,234'"),
        ("nodes", "element", "", "nodes.csv, row 5: element is missing"),
        ("nodes", "node_id", "a0", "nodes.csv, row 5: node 'a0' is listed twice"),
        ("graphs", "label", "", "graphs.csv, row 5: the label is missing"),
        ("graphs", "label", "Toxic", "only in case"),
    ],
)
def test_a_wrong_cell_is_named_with_its_file_and_row(tmp_path, refusal, table, column, value, message):
    tables = {name: frame.astype(str) for name, frame in molecule_tables().items()}
    tables[table].loc[3, column] = value
    folder = write_tables(tmp_path / "data", tables)
    assert message in refusal("train", "data=graphs", f"data.path={folder}", f"output_dir={tmp_path / 'run'}")
    assert not (tmp_path / "run").exists()


def test_direction_and_weights(tmp_path):
    (tmp_path / "nodes.csv").write_text("id,label\np,a\nq,b\n")
    (tmp_path / "edges.csv").write_text("source,target,weight\np,q,2\np,q,1\nq,p,5\n")
    data = read_nodes(path=tmp_path, directed=True)
    assert (data.edges.tolist(), data.weights.tolist()) == ([[1, 0], [0, 1]], [5, 3])
    with pytest.raises(UserError, match="both ways with different weights"):
        read_nodes(path=tmp_path)


def test_scaling_sees_only_the_training_graphs(tmp_path):
    tables = molecule_tables()
    seen = tables["nodes"]["graph_id"].isin(["m0", "m1", "m2"])
    tables["nodes"].loc[~seen, "charge"] = 1000
    spec = read_graphs(write_tables(tmp_path, tables)).describe(np.arange(3))
    assert spec.input_shift[0] == pytest.approx(tables["nodes"]["charge"][seen].mean())
    assert spec.input_scale[1:] == [1, 1, 1]


def test_both_forms_of_cora(shared):
    public, compressed = read_nodes(path=shared / "planetoid/Cora"), read_nodes(path=shared / "other/cora.npz")
    assert [len(part) for part in public.split] == [140, 500, 1000]
    for data in (public, compressed):
        assert data.numeric.shape == (2708, 1433) and data.edges.shape == (2, 10556)


def test_a_planetoid_pickle_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    for part in ("x", "graph"):
        (tmp_path / f"ind.toy.{part}").write_bytes(pickle.dumps(Payload()))
    with pytest.raises(UserError, match="it would run"):
        read_nodes(path=tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_matrix_that_would_not_fit_is_refused_before_it_is_made(tmp_path):
    parts = {"data": [1.0], "indices": [0], "indptr": [0, 1, 1]}
    arrays = {f"{prefix}_{name}": value for prefix in ("adj", "attr") for name, value in parts.items()}
    np.savez(tmp_path / "huge.npz", **arrays, adj_shape=[2, 2], attr_shape=[2, 10**13])
    with pytest.raises(UserError, match="GB of memory"):
        read_nodes(path=tmp_path / "huge.npz")
