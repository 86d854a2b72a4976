"""A test score never includes a sample that the run has seen."""

import numpy as np
import pandas as pd
import pytest
from helpers import evaluate, molecule_tables, path_tables, predict, water_frames, write_tables

from nonlinlab.data import read_graphs, read_molecules
from nonlinlab.data.splits import choose_split


def shuffled(tables):
    return {name: table.sample(frac=1, random_state=0).iloc[:, ::-1] for name, table in tables.items()}


@pytest.mark.parametrize(("kind", "tables"), [("graphs", molecule_tables(40)), ("nodes", path_tables(40))])
def test_a_copy_in_another_order_gives_the_runs_own_test_score(train, tmp_path, kind, tables):
    tables["nodes"]["mass"] = np.cos(np.arange(len(tables["nodes"])))
    folder = train(f"data={kind}", f"data.path={write_tables(tmp_path / 'data', tables)}", "data.standardise=false")
    scores = evaluate(folder, f"data.path={write_tables(tmp_path / 'copy', shuffled(tables))}")
    assert (scores["samples"], scores["left_out"]) == (4, 36)
    assert scores["test/loss"] == pytest.approx(folder.summary()["test/loss"], rel=1e-4)


def test_another_split_of_the_same_data_leaves_out_what_was_seen(train, tmp_path, refusal):
    tables = molecule_tables(60)
    data = write_tables(tmp_path / "data", tables)
    folder, graphs = train("data=graphs", f"data.path={data}", "data.folds=2"), read_graphs(data)
    right = predict(folder.path, data, tmp_path / "all.csv")["prediction"] == tables["graphs"]["label"]
    held_out = choose_split(graphs, folds=2).test
    for word, how in (("data.seed=1", {"seed": 1}), ("data.split=ordered", {"split": "ordered"})):
        asked = choose_split(graphs, folds=2, **how).test
        unseen, scores = np.intersect1d(asked, held_out), evaluate(folder, word)
        assert (scores["samples"], scores["left_out"]) == (len(unseen), len(asked) - len(unseen))
        assert scores["test/accuracy"] == pytest.approx(right[unseen].mean()) and len(unseen) < len(asked)
    assert "trained or validated on all 30" in refusal("evaluate", f"run={folder.path}", "data.fold=1")


def test_edited_marks_and_edited_samples(train, tmp_path, refusal):
    tables = molecule_tables()
    tables["graphs"]["split"] = ["train"] * 16 + ["val"] * 4 + ["test"] * 4
    folder = train("data=graphs", f"data.path={write_tables(tmp_path / 'data', tables)}")
    tables["graphs"]["split"] = "test"
    write_tables(tmp_path / "data", tables)
    scores = evaluate(folder)
    assert (scores["samples"], scores["left_out"]) == (4, 20)

    whole = evaluate(folder, f"data.path={write_tables(tmp_path / 'other', tables)}")
    assert (whole["samples"], whole["seen_in_training"]) == (24, 20)
    assert whole["unseen/loss"] == scores["test/loss"] == pytest.approx(folder.summary()["test/loss"])

    tables["nodes"]["charge"] += 0.1
    write_tables(tmp_path / "data", tables)
    assert "changed or removed" in refusal("evaluate", f"run={folder.path}")
    tables["graphs"].pop("split")
    assert evaluate(folder, f"data.path={write_tables(tmp_path / 'other', tables)}")["samples"] == 24


def test_a_node_stays_seen_when_the_graph_grows(train, tmp_path):
    folder = train("data=nodes", f"data.path={write_tables(tmp_path / 'data', path_tables(20))}")
    grown = path_tables(30)
    grown["edges"] = pd.concat([grown["edges"], pd.DataFrame({"source": 29, "target": range(20)})])
    scores = evaluate(folder, f"data.path={write_tables(tmp_path / 'grown', grown)}")
    assert (scores["samples"], scores["left_out"]) == (12, 18)


def test_vectors_and_frames_are_known_in_another_order_and_precision(train, tmp_path):
    x = np.random.default_rng(0).normal(size=(50, 4, 4)).view(np.complex128)
    np.savez(tmp_path / "v.npz", x=x[:40], y=x[:40])
    np.savez(tmp_path / "more.npz", x=x[::-1].astype(np.complex64), y=x[::-1])
    folder = train("model=equivariant_mlp", "data=vectors", f"data.path={tmp_path / 'v.npz'}")
    assert evaluate(folder, f"data.path={tmp_path / 'more.npz'}")["left_out"] == 36

    (tmp_path / "m.xyz").write_text(water_frames(20))
    frames = read_molecules(tmp_path / "m.xyz").frames
    positions, forces = (frames.padded(values) for values in (frames.positions, frames.forces))
    np.savez(tmp_path / "m.npz", z=[1, 1, 8], R=(positions[:, ::-1] + 1).astype(np.float32), F=forces)
    folder = train("experiment=molecules", f"data.path={tmp_path / 'm.xyz'}")
    assert evaluate(folder, f"data.path={tmp_path / 'm.npz'}")["left_out"] == 18


def test_a_run_counts_repeated_samples_and_scores_the_others_apart(train, tmp_path):
    x = np.random.default_rng(0).normal(size=(20, 3, 2))
    x[[13, 15, 16]] = x[:3]
    np.savez(tmp_path / "v.npz", x=x, y=x, split=["train"] * 12 + ["val"] * 3 + ["test"] * 5)
    np.savez(tmp_path / "rest.npz", x=x[17:], y=x[17:])
    folder = train("model=equivariant_mlp", "data=vectors", f"data.path={tmp_path / 'v.npz'}")
    summary = folder.summary()
    assert summary["read/repeated"].startswith("1 validation and 2 test samples")
    assert summary["unseen/mae"] == pytest.approx(evaluate(folder, f"data.path={tmp_path / 'rest.npz'}")["test/mae"])
