"""Features of edges and of whole graphs."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import evaluate, molecule_tables, predict, write_tables
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data

import nonlinlab
from nonlinlab.data import read_graphs, read_nodes
from nonlinlab.data.datasets.edges import merged_edges
from nonlinlab.errors import UserError


def inputs_of(data):
    samples = np.arange(len(data))
    return {k: v for k, v in data.encode(data.describe(samples))(samples).inputs.items() if k != "batch"}


def test_every_format_gives_the_same_inputs(tmp_path):
    rng = np.random.default_rng(0)
    a = rng.random((6, 4, 4)) < 0.5
    kind, length = rng.integers(3, size=(6, 4, 4)), rng.normal(size=(6, 4, 4)).round(3)
    heat, y, (graph, target, source) = rng.normal(size=6).round(3), np.arange(6) % 2, np.nonzero(a)
    np.savez(tmp_path / "dense.npz", A=a, y=y, kind=kind, length=length, heat=heat)
    edges = pd.DataFrame(
        {"source": 4 * graph + source, "target": 4 * graph + target, "kind": kind[a], "length": length[a]}
    )
    edges = edges.sample(frac=1, random_state=0)
    nodes = pd.DataFrame({"graph": np.arange(24) // 4, "id": range(24)})
    write_tables(
        tmp_path / "csv",
        {"nodes": nodes, "edges": edges, "graphs": pd.DataFrame({"id": range(6), "y": y, "heat": heat})},
    )
    (tmp_path / "tu").mkdir()
    parts = {"A": edges[["source", "target"]] + 1, "edge_labels": edges["kind"], "edge_attributes": edges["length"]}
    for name, rows in (
        parts | {"graph_indicator": nodes["graph"] + 1, "graph_labels": y, "graph_attributes": heat}
    ).items():
        pd.DataFrame(rows).to_csv(tmp_path / f"tu/T_{name}.txt", header=False, index=False)
    of_pyg = [
        Data(
            edge_index=torch.tensor(np.array(np.nonzero(a[g])[::-1])),
            num_nodes=4,
            **{
                name: torch.tensor(v)
                for name, v in {"kind": kind[g][a[g]], "length": length[g][a[g]], "heat": heat[g], "y": y[g]}.items()
            },
        )
        for g in range(6)
    ]
    named = {"edge_features": ["kind", "length"], "graph_features": ["heat"]}
    expected = inputs_of(read_graphs(tmp_path / "dense.npz", **named))
    assert np.array_equal(expected["edge_attr"], np.c_[length[a], np.eye(3)[kind[a]]])
    assert np.array_equal(expected["graph_attr"], heat[:, None])
    for data in (
        read_graphs(tmp_path / "csv", directed=True, categorical=["kind"], **named),
        read_graphs(
            tmp_path / "tu", edge_features=["edge_labels", "edge_attributes"], graph_features=["graph_attributes"]
        ),
        read_graphs(dataset=of_pyg, **named),
    ):
        torch.testing.assert_close(inputs_of(data), expected)
        assert not data.reading.unused
    assert read_graphs(dataset=of_pyg).reading.unused == ["heat", "kind", "length"]


def test_pygs_integers_are_categories_unless_they_are_kept():
    graphs = [Data(torch.tensor([[g, 0], [7, 1]]), torch.tensor([[0], [1]]), y=0.5 * g) for g in (2, 3, 2, 3, 5)]
    spec = read_graphs(dataset=graphs).describe(np.arange(5))
    assert (spec.numeric, spec.categories) == (["x1"], {"x0": ["2", "3", "5", "7"]})
    assert read_graphs(dataset=graphs, keep=["x"]).describe(np.arange(5)).numeric == ["x0", "x1"]


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3, st.integers(2, 5)), min_size=1, max_size=12), st.booleans())
def test_parallel_edges_merge_only_within_their_kind(listed, directed):
    listed = listed if directed else [(min(i, j), max(i, j), *rest) for i, j, *rest in listed]
    expected = {}
    for i, j, kind, weight in listed:
        for key in {(i, j, kind)} | (set() if directed else {(j, i, kind)}):
            expected[key] = expected.get(key, 0) + weight
    *ends, kinds, weights = np.array(listed).T
    edges, sums, rows = merged_edges(np.array(ends), weights.astype(float), kinds, 4, directed, "")
    assert sorted(zip(zip(*edges, kinds[rows], strict=True), sums, strict=True)) == sorted(expected.items())


def test_an_undirected_edge_with_two_sets_of_features_is_refused():
    both_ways = np.array([[0, 1], [1, 0]])
    assert merged_edges(both_ways, None, np.array([1, 1]), 2, False, "")[0].shape == (2, 2)
    with pytest.raises(UserError, match="both ways with different features"):
        merged_edges(both_ways, None, np.array([0, 1]), 2, False, "")


@pytest.fixture
def tables():
    """Each edge has a numeric `element`, as if to be mistaken for the nodes' categorical one."""
    tables, rng = molecule_tables(), np.random.default_rng(0)
    edges = tables["edges"].drop(columns="weight")
    edges = edges.assign(bond=rng.choice(["single", "double"], len(edges)), element=rng.normal(1e6, 1, len(edges)))
    return tables | {"edges": edges, "graphs": tables["graphs"].assign(heat=rng.normal(300, 9, 24))}


NAMED = ["data=graphs", "data.edge_features=[bond,element]", "data.graph_features=[heat]"]


@pytest.mark.parametrize("standardise", [True, False])
def test_a_model_keeps_its_edge_and_graph_features_for_other_files(train, tables, tmp_path, refusal, standardise):
    path = write_tables(tmp_path / "data", tables)
    folder = train("model=gine", *NAMED, f"data.path={path}", f"data.standardise={standardise}")
    assert folder.summary()["stability/symmetry_error"] < 1e-5
    expected = predict(folder.path, path, tmp_path / "all.csv")["probability_safe"]
    data, model = (
        read_graphs(path, edge_features=["bond", "element"], graph_features=["heat"]),
        nonlinlab.load(folder.path),
    )
    x, edge_attr, graph_attr = (
        torch.tensor(data.features(model.spec, name)) for name in ("x", "edge_attr", "graph_attr")
    )
    batch = torch.repeat_interleave(torch.tensor(data.sizes))
    logits = model(x, torch.tensor(data.edges), batch, edge_attr=edge_attr, graph_attr=graph_attr)
    np.testing.assert_allclose(logits.softmax(1)[:, 0].detach(), expected, atol=1e-4)

    reordered = write_tables(tmp_path / "other", tables | {"edges": tables["edges"].iloc[::-1, ::-1]})
    assert evaluate(folder, f"data.path={reordered}")["test/loss"] == folder.summary()["test/loss"]
    fewer = write_tables(tmp_path / "fewer", {name: table.query("graph_id != 'm1'") for name, table in tables.items()})
    assert evaluate(folder, f"data.path={fewer}")["samples"] <= folder.summary()["data/test_size"]
    for name, change, message in [
        ("edges", {"bond": "triple"}, "row 2: edges.bond 'triple' was not seen in training"),
        ("graphs", {"heat": 27.0e3}, "graphs.heat is 2.7e+04, far outside"),
    ]:
        changed = write_tables(tmp_path / "changed", tables | {name: tables[name].assign(**change)})
        assert message in refusal("predict", f"run={folder.path}", f"input={changed}", f"output={tmp_path / 'o.csv'}")
    bare = write_tables(tmp_path / "bare", tables | {"edges": tables["edges"].drop(columns="bond")})
    message = refusal("predict", f"run={folder.path}", f"input={bare}", f"output={tmp_path / 'o.csv'}")
    assert "lacks the model's categorical feature edges.bond" in message


def test_a_model_that_cannot_use_edge_features_says_so(train, tables, tmp_path, capsys):
    path = f"data.path={write_tables(tmp_path / 'data', tables)}"
    given, without = train("model=gcn", *NAMED, path), train("model=gcn", *NAMED[::2], path)
    assert "this model cannot use edge features, so it gets none of edges.element, edges.bond" in "".join(
        capsys.readouterr()
    )
    assert given.summary()["test/loss"] == without.summary()["test/loss"]
    assert without.summary()["read/unused"] == "bond in edges, element in edges"


@pytest.mark.parametrize("feature", ["bond", "heat"])
def test_a_label_that_only_such_a_feature_tells_is_learned(train, tmp_path, feature):
    rng = np.random.default_rng(0)
    value = rng.permutation(np.linspace(-2, 2, 80))
    tables = {
        "nodes": pd.DataFrame({"graph": np.arange(160) // 2, "id": range(160)}),
        "edges": pd.DataFrame({"source": range(0, 160, 2), "target": range(1, 160, 2), "bond": value}),
        "graphs": pd.DataFrame({"id": range(80), "y": abs(value) + 0.5, "heat": value}),
    }
    option = f"data.{'edge' if feature == 'bond' else 'graph'}_features=[{feature}]"
    words = [
        "model=gine",
        "data=graphs",
        f"data.path={write_tables(tmp_path / 'data', tables)}",
        "model.norm=none",
        "optimizer.lr=0.03",
        "optimizer.adamw_factor=1",
    ]
    summary = train(*words, option, "trainer.max_epochs=40", "model.num_layers=1", "data.batch_size=16").summary()
    assert summary["test/relative_mse"] < 0.1 and summary["data/test_repeats"] == 0


def test_platonovs_masks_are_the_folds(shared, inspect):
    path = shared / "nodes/minesweeper.npz"
    data, arrays = read_nodes(path), np.load(path)
    assert {*map(tuple, data.edges.T)} == {*map(tuple, arrays["edges"]), *map(tuple, arrays["edges"][:, ::-1])}
    assert np.array_equal(data.numeric, arrays["node_features"])
    assert [split.test.tolist() for split in data.split] == [np.flatnonzero(m).tolist() for m in arrays["test_masks"]]
    assert "fold 9 of 10" in inspect("data=nodes", f"data.path={path}", "data.fold=9")["split"]


def write_ogb(folder, **files):
    for name, text in files.items():
        path = folder / f"{name.replace('__', '/').replace('_', '-')}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace(" ", "\n") + "\n")
    return folder


def test_an_ogb_folder_of_nodes_or_with_missing_labels(tmp_path, inspect, refusal):
    parts = {"split__time__train": "0 1", "split__time__valid": "2", "split__time__test": "3"}
    one = {"raw__num_node_list": "4", "raw__num_edge_list": "2", "raw__edge": "0,1 2,3", "raw__node_label": "0 1 1 0"}
    path = write_ogb(tmp_path / "one", **one, **parts, raw__node_feat="0.5 0.25 2.0 3.0")
    lines = inspect("data=nodes", f"data.path={path}")
    assert (lines["features"], lines["split"]) == ("numeric: x0", "2 train, 1 val, 1 test; the folder split/time")

    many = {"raw__num_node_list": "2 2 2 2 2", "raw__num_edge_list": "1 1 1 1 1", "raw__edge": "0,1 0,1 0,1 0,1 0,1"}
    path = write_ogb(tmp_path / "many", **many, **parts, raw__graph_label="1,1 0, ,0 1,0 ,")
    assert "y0 (2), y1 (1); 2 of 8 values missing" in inspect("data=graphs", f"data.path={path}")["target"]
    clean = inspect("data=graphs", f"data.path={path}")
    write_ogb(path, raw__edge="0;1 0;1  0;1 0;1 0;1  ", raw__graph_label="1\t1 0\t \t0 1\t0 \t")
    assert inspect("data=graphs", f"data.path={path}") == clean
    write_ogb(path, raw__graph_label="0.5 1.5 2.5 3.5 ")
    assert read_graphs(path).labels.columns[0].cells.isna().tolist() == [False] * 4 + [True]
    write_ogb(path, raw__edge="0,1 0,1 0,2 0,1 0,1")
    assert "row 3 of edge has 2, not one of 0 to 1" in refusal("inspect", "data=graphs", f"data.path={path}")
