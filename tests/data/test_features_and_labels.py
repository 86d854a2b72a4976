"""Which columns become features and which labels classes, and what is said of it."""

import gzip
import lzma

import numpy as np
import pandas as pd
import pytest
from helpers import molecule_tables, path_tables, write_tables

from nonlinlab.data import read_graphs, read_nodes

ROWS = np.arange(12)


@pytest.fixture
def nodes(tmp_path):
    """The words that read a path with these further columns."""
    return lambda **columns: ["data=nodes", f"data.path={write_tables(tmp_path / 'data', path_tables(**columns))}"]


def test_a_run_prints_and_keeps_what_inspect_says(tmp_path, train, inspect, capsys):
    tables = molecule_tables()
    tables["edges"]["bond"], tables["graphs"]["split"] = "single", ["train"] * 16 + ["val"] * 4 + ["test"] * 4
    (write_tables(tmp_path / "data", tables) / "notes.txt").touch()
    words = ["data=graphs", f"data.path={tmp_path / 'data'}"]
    expected = {
        "samples": f"24 graphs, with {len(tables['nodes'])} nodes and {len(tables['edges'])} weighted undirected edges",
        "features": "numeric: charge; categorical: element (3)",
        "target": "label: 2 classes, safe (12), toxic (12); toxic is positive",
        "split": "16 train, 4 val, 4 test; column split",
        "repeated": "no sample is in two parts",
        "unused": "bond in edges, notes.txt",
    }
    assert inspect(*words) == expected
    summary = train(*words).summary()
    assert {key[5:]: line for key, line in summary.items() if key.startswith("read/")} == expected
    assert expected["split"] in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("Unnamed: 0", 7 * ROWS[::-1], "row numbers"),
        ("n", ROWS + 1, "row numbers"),
        ("user_id", ROWS**2, "row numbers"),
        ("title", [f"stop {min(row, 10)}" for row in ROWS], "names"),
    ],
)
def test_row_numbers_and_names_are_features_only_on_request(nodes, inspect, name, values, kind):
    lines = inspect(*nodes(**{name: values}))
    assert lines["features"] == "numeric: size" and lines["left out"].endswith(f"({kind})")
    assert "left out" not in inspect(*nodes(**{name: values}), f"data.keep=['{name}']")


def test_a_graphs_number_or_name_on_its_nodes_is_no_feature(tmp_path, inspect):
    tables = molecule_tables()
    own = tables["nodes"]["graph_id"]
    tables["nodes"] = tables["nodes"].assign(
        compound="name of " + own, serial=own.str[1:], atom_index=own.groupby(own).cumcount() + 1
    )
    lines = inspect("data=graphs", f"data.path={write_tables(tmp_path, tables)}")
    assert lines["left out"] == "compound (names), serial (row numbers), atom_index (row numbers)"


@pytest.mark.parametrize(
    "columns",
    [
        {"copy": ROWS % 2 * 2.5},
        {"count": 24, "copy": ["weak", "none", "strong", "none"] * 6},
        {"copy": ROWS % 3 == 0, "label": list("abc" * 4)},
        {"copy": 273.15 - np.cos(ROWS), "label": np.cos(ROWS)},
        {"copy": 10 ** np.cos(ROWS), "label": np.cos(ROWS)},
    ],
    ids=["recoded", "finer", "one class", "other units", "logarithm"],
)
def test_a_copy_of_the_label_is_refused(nodes, inspect, refusal, columns):
    assert "copy gives the label away" in refusal("inspect", *nodes(**columns))
    assert inspect(*nodes(**columns), "data.ignore=[copy]")["features"] == "numeric: size"
    assert "copy" in inspect(*nodes(**columns), "data.keep=[copy]")["features"]


def test_a_copy_of_the_label_in_an_array(tmp_path, inspect, refusal):
    x, y = np.random.default_rng(0).normal(size=(20, 3, 3)), np.arange(20) % 2
    x[..., 1] = y[:, None]
    np.savez(tmp_path / "g.npz", A=np.ones((20, 3, 3)), X=x, y=y)
    words = ["data=graphs", f"data.path={tmp_path / 'g.npz'}"]
    assert "x1 gives the label away" in refusal("inspect", *words)
    assert inspect(*words, "data.ignore=[x1]")["features"] == "numeric: x0, x2"


@pytest.mark.parametrize(
    ("columns", "words", "message"),
    [
        ({}, "data.ignore=[sise]", "data.ignore names sise, but"),
        ({}, "data.label=[label,sise]", "It has: id, size, label, source, target"),
        ({}, "data.columns.weight=w", "data.columns.weight names w"),
        ({}, "+data.columns.forces=size", "data.columns.forces names size"),
        ({"dose": [0.5] * 4 + ["NA"] * 8}, "", "row 6: dose is missing"),
        ({"colour": ["red", "blue", "blue", "Red", "red", "red"] * 2}, "", "row 5: colour 'Red' differs from 'red'"),
        ({"mass": ["1,200.5"] * 12}, "", "thousands separator. Save the numbers without one.\n"),
        ({"feat": ["[0.6, -0.2]"] * 12}, "", "the cells of feat hold lists"),
        ({"label": ["a", "b", "NA"] * 4}, "", "row 4: the label is missing"),
        ({"label": [0, 1, -1] * 4}, "", "data.unlabelled=[-1]"),
        ({"label": [f"stop {row}" for row in ROWS]}, "", "12 of 12 samples are each their own class"),
        ({}, "data.unlabelled=[-1]", "no label in"),
        ({"label": 0.1}, "", "nothing to learn"),
        ({"p": ROWS % 2, "q": ROWS % 4 == 0}, "data.label=[p,q]", "all 0 or 1"),
        ({"p": ROWS % 2, "q": ROWS % 3 == 0}, "data.label=[p,q] data.task=classification", "one label for a sample"),
    ],
)
def test_what_cannot_be_meant_is_refused(nodes, refusal, columns, words, message):
    assert message in refusal("inspect", *nodes(**columns), *words.split())


@pytest.mark.parametrize(
    ("columns", "words", "target"),
    [
        ({"label": [0, 1, -1] * 4}, "data.unlabelled=[-1]", "2 classes, 0 (4), 1 (4); 1 is positive"),
        ({"label": [0, 1, -1] * 4}, "data.classes=[-1,0,1]", "3 classes, -1 (4), 0 (4), 1 (4)"),
        (
            {"label": [0, 1, -1] * 4, "split": ["train", "train", "", "val", "test", ""] * 2},
            "",
            "0 (4), 1 (4); 1 is positive",
        ),
        ({"label": ["EU", "AS", "NA"] * 4}, "data.unlabelled=[NA]", "2 classes, AS (4), EU (4); EU is positive"),
        ({"label": ["EU", "AS", "NA"] * 4}, "data.classes=[EU,AS,NA]", "3 classes, AS (4), EU (4), NA (4)"),
        ({"label": [0.5, 2.5, -999] * 4}, "data.unlabelled=[-999]", "a scalar, from 0.5 to 2.5"),
        (
            {"p": ROWS < 5, "q": ROWS >= 5},
            "data.label=[p,q] data.task=classification",
            "p, q: 2 classes, p (5), q (7); p is positive",
        ),
        ({"label": ["no", "yes", "yes"] * 4}, "", "yes is positive"),
        ({"label": ["ill", "well", "well"] * 4}, "", "ill is positive"),
        ({"label": ["ill", "well", "well"] * 4}, "data.positive=well", "well is positive"),
        (
            {"p": [0.5, None, 2, None] * 3, "q": [1, 3, -1, None] * 3},
            "data.label=[p,q] data.unlabelled=[-1] data.ignore=[label]",
            "2 scalars, from 0.5 to 2, 1 to 3; 6 of 18 values missing",
        ),
    ],
)
def test_classes_are_the_labels_that_are_meant(nodes, inspect, columns, words, target):
    assert inspect(*nodes(**columns), *words.split())["target"].endswith(target)


def test_sodium_is_a_category_and_so_is_na_on_request(nodes, inspect, refusal):
    assert inspect(*nodes(element=["Na", "C", "C"] * 4))["features"].endswith("element (2)")
    assert "add the column to data.categorical" in refusal("inspect", *nodes(region=["NA", "EU", "EU"] * 4))
    assert inspect(*nodes(region=["NA", "EU", "EU"] * 4), "data.categorical=[region]")["features"].endswith("(2)")


@pytest.mark.parametrize("above", ["", "# A graph\n# Nodes: 12 Edges: 11\n# "])
def test_other_column_names_are_listed_and_can_be_given(nodes, tmp_path, inspect, refusal, above):
    words, path = nodes(), tmp_path / "data/edges.csv"
    path.write_text(path.read_text().replace("source,target", f"{above}FromId,ToId").replace(",", "\t"))
    assert "It has: FromId, ToId. To name another, set data.columns.source=NAME" in refusal("inspect", *words)
    lines = inspect(*words, "data.columns.source=FromId", "data.columns.target=toid")
    assert lines["samples"].startswith("12 nodes and 11 undirected edges")


def test_a_row_that_holds_a_columns_name_is_not_the_header(tmp_path):
    tables = path_tables(kind=["way", "node", "node"] * 4)
    tables["nodes"].to_csv(write_tables(tmp_path, tables) / "nodes.csv")
    assert read_nodes(tmp_path).ids.tolist() == list(map(str, ROWS))


def test_a_row_of_totals_is_no_node(nodes, tmp_path, refusal):
    words = nodes()
    with (tmp_path / "data/nodes.csv").open("a") as file:
        file.write("Total,0.41,\n")
    assert "row 14: 'Total' is in no edge" in refusal("inspect", *words)


def test_ids_are_any_text_and_whole_numbers_match_in_any_spelling(tmp_path):
    ids = ["null", "NaN", "1.0", "1", "007", "100000", "5"]
    (tmp_path / "nodes.csv").write_text("id\n" + "\n".join(ids))
    (tmp_path / "edges.csv").write_text("from,to\nnull,NaN\n1,1.0\n007,1e+05\n1e+05,5.0\n")
    data = read_nodes(tmp_path, directed=True)
    assert data.ids.tolist() == ids and data.edges.T.tolist() == [[0, 1], [3, 2], [4, 5], [5, 6]]


@pytest.mark.parametrize("elsewhere", [1, 5])
def test_parallel_edges_add_up_whatever_the_other_weights_are(tmp_path, elsewhere):
    edges = pd.DataFrame({"source": [0, 0, 2], "target": [1, 1, 3], "weight": [1, 1, elsewhere]})
    assert read_nodes(write_tables(tmp_path, path_tables() | {"edges": edges})).weights[0] == 2


def test_edges_marked_as_directed_need_a_decision(tmp_path, inspect, refusal):
    tables = path_tables()
    tables["edges"]["Type"] = "Directed"
    words = ["data=nodes", f"data.path={write_tables(tmp_path, tables)}"]
    assert "data.directed=true" in refusal("inspect", *words)
    assert "11 arcs" in inspect(*words, "data.directed=true")["samples"]


def test_compressed_tables_are_the_same_data(tmp_path, refusal):
    plain = read_graphs(write_tables(tmp_path, molecule_tables())).fingerprint()
    for name, suffix, compress in (("nodes", "gz", gzip.compress), ("edges", "xz", lzma.compress)):
        (tmp_path / f"{name}.csv.{suffix}").write_bytes(compress((tmp_path / f"{name}.csv").read_bytes()))
        (tmp_path / f"{name}.csv").unlink()
    assert read_graphs(tmp_path).fingerprint() == plain
    (tmp_path / "nodes.csv.gz").write_bytes((tmp_path / "nodes.csv.gz").read_bytes()[:50])
    assert "nodes.csv.gz cannot be read" in refusal("inspect", "data=graphs", f"data.path={tmp_path}")


def test_a_parquet_column_of_lists_is_several_features(tmp_path):
    tables, values = path_tables(), np.random.default_rng(0).normal(size=(12, 2))
    tables.pop("nodes").assign(emb=list(values)).to_parquet(tmp_path / "nodes.parquet")
    data = read_nodes(write_tables(tmp_path, tables))
    assert data.numeric_names == ["size", "emb_0", "emb_1"] and (data.numeric[:, 1:] == values).all()


def test_a_path_may_start_at_home(nodes, tmp_path, inspect, monkeypatch):
    expected = inspect(*nodes())
    monkeypatch.setenv("HOME", str(tmp_path))
    assert inspect("data=nodes", "data.path=~/data") == expected


def test_tu_and_pyg_data_take_or_refuse_each_name(shared, inspect, refusal):
    words = ["data=graphs", f"data.path={shared / 'tu/PROTEINS'}"]
    assert "It has: graph_labels, node_labels, node_attributes" in refusal("inspect", *words, "data.label=activity")
    assert inspect(*words, "data.ignore=[node_label]")["features"] == "numeric: x0"
    assert inspect(*words, "data.ignore=[node_attributes]")["features"] == "categorical: node_label (3)"
    words = ["data=nodes", "+data.dataset={_target_:torch_geometric.datasets.KarateClub}"]
    assert "data.label names club" in refusal("inspect", *words, "data.label=club")


@pytest.mark.parametrize(
    ("edges", "graphs", "message"), [("", "1 1 2 3", "no graph has an edge"), ("1, 2", "1 1 3", "graph 2 has no nodes")]
)
def test_a_tu_folder_with_something_missing(tmp_path, refusal, edges, graphs, message):
    for part, text in (("A", edges), ("graph_indicator", graphs.replace(" ", "\n")), ("graph_labels", "0\n1\n0")):
        (tmp_path / f"T_{part}.txt").write_text(text)
    assert message in refusal("inspect", "data=graphs", f"data.path={tmp_path}")
