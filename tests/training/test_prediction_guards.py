"""A prediction loses no file, and invents nothing."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import molecule_tables, path_tables, predict, water_frames, write_tables
from plugins import sabotage

import nonlinlab
from nonlinlab.data import read_graphs
from nonlinlab.linalg.cpu import pattern


def test_only_an_output_is_ever_replaced_and_only_on_request(train, tmp_path, refusal):
    data, new = (write_tables(tmp_path / name, molecule_tables()) for name in ("data", "new"))
    (tmp_path / "split.csv").write_text("id,split\nm0,train\nm1,train\nm2,val\nm3,test\n")
    folder = train("data=graphs", f"data.path={data}", f"data.split={tmp_path / 'split.csv'}")
    (tmp_path / "link.csv").symlink_to(data / "nodes.csv")
    (tmp_path / "out.csv").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    words = ["predict", f"run={folder.path}", f"input={new}"]
    assert "overwrite=true" in refusal(*words, f"output={tmp_path / 'out.csv'}")
    for path in (data / "graphs.csv", new / "edges.csv", tmp_path / "link.csv", tmp_path / "split.csv"):
        assert "input or other data" in refusal(*words, f"output={path}", "overwrite=true")
    assert "file of a run" in refusal(*words, f"output={folder.metrics_path}", "overwrite=true")
    for path, message in ((folder.summary_path, "file of a run"), (folder.best_path, "must end in .json")):
        assert message in refusal("evaluate", f"run={folder.path}", f"output={path}", "overwrite=true")
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
    assert len(predict(folder.path, new, tmp_path / "out.csv", "overwrite=true")) == 24


def test_a_graph_too_dense_for_the_projector_is_refused_in_training_and_later(train, tmp_path, refusal, monkeypatch):
    tables = molecule_tables()
    tables["edges"] = tables["edges"].rename(columns={"weight": "order"})
    words = ["model=projector_gnn", "data=graphs", "data.edge_features=[order]"]
    folder = train(*words, f"data.path={write_tables(tmp_path / 'chains', tables)}")
    assert folder.summary()["stability/symmetry_error"] < 1e-5 and 0 < folder.summary()["stability/edge_share"] < 1
    nodes = tables["nodes"].query("graph_id == graph_id.iloc[-1]")[["graph_id", "node_id"]]
    clique = nodes.merge(nodes, on="graph_id").set_axis(["graph_id", "source", "target"], axis=1).assign(order=1.0)
    edges = pd.concat([tables["edges"].query("graph_id != graph_id.iloc[-1]"), clique])
    dense = write_tables(tmp_path / "dense", tables | {"edges": edges})
    monkeypatch.setattr(pattern, "MOST_UPDATES", 1.5)  # which admits chains alone
    assert "too densely" in refusal("train", *words, f"data.path={dense}", f"output_dir={tmp_path / 'none'}")
    assert "too densely" in refusal("predict", f"run={folder.path}", f"input={dense}", f"output={tmp_path / 'y.csv'}")


def test_weights_are_neither_invented_nor_applied_unasked(train, tmp_path, refusal):
    tables = molecule_tables()
    weighted = write_tables(tmp_path / "weighted", tables)
    plain = write_tables(tmp_path / "plain", tables | {"edges": tables["edges"].drop(columns="weight")})
    with_weights, without = (train("data=graphs", f"data.path={data}").path for data in (weighted, plain))
    output = tmp_path / "out.csv"
    assert "lacks the model's edge weights" in refusal("evaluate", f"run={with_weights}", f"data.path={plain}")
    assert "edge weights" in refusal("predict", f"run={with_weights}", f"input={plain}", f"output={output}")
    assert "data.ignore=[weight]" in refusal("predict", f"run={without}", f"input={weighted}", f"output={output}")
    ignoring = predict(without, weighted, output, "data.ignore=[weight]")
    pd.testing.assert_frame_equal(ignoring, predict(without, plain, tmp_path / "plain.csv"))
    with pytest.raises(ValueError, match="needs edge_weight"):
        nonlinlab.load(with_weights)(torch.zeros(2, 4), torch.tensor([[0], [1]]))


def test_ids_come_back_as_written_and_columns_that_the_model_never_saw_do_not_matter(train, tmp_path):
    tables = path_tables(counter=range(12))
    folder = train("data=nodes", f"data.path={write_tables(tmp_path / 'data', tables)}")
    expected = predict(folder.path, tmp_path / "data", tmp_path / "expected.csv")
    tables["nodes"] = tables["nodes"].assign(id=np.arange(12.0), memo="", counter="12%", split="later", label="?")
    predict(folder.path, write_tables(tmp_path / "new", tables), tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv", dtype={"id": str})
    assert table["id"][1] == "1.0" and table["probability_a"].equals(expected["probability_a"])


def test_a_feature_is_not_taken_for_the_label_that_a_file_lacks(train, tmp_path):
    tables = path_tables(target=np.cos(np.arange(12)))
    folder = train("data=nodes", f"data.path={write_tables(tmp_path / 'data', tables)}")
    expected = predict(folder.path, tmp_path / "data", tmp_path / "expected.csv")
    tables["nodes"].pop("label")
    assert predict(folder.path, write_tables(tmp_path / "new", tables), tmp_path / "out.csv").equals(expected)


def test_a_far_value_is_refused_by_its_row(train, tmp_path, refusal):
    tables = molecule_tables()
    folder = train("data=graphs", f"data.path={write_tables(tmp_path / 'data', tables)}")
    words = ["predict", f"run={folder.path}", f"input={tmp_path / 'new'}", f"output={tmp_path / 'out.csv'}"]
    tables["nodes"].loc[7, "charge"] = 500
    write_tables(tmp_path / "new", tables)
    assert "nodes.csv, row 9: charge is 500, far outside" in refusal(*words)
    assert len(predict(folder.path, tmp_path / "new", tmp_path / "far.csv", "extrapolate=true")) == 24
    tables["nodes"].loc[7, "charge"] = 1e300
    write_tables(tmp_path / "new", tables)
    assert f"sample {tables['nodes']['graph_id'][7]} is NaN or infinite" in refusal(*words, "extrapolate=true")
    assert not (tmp_path / "out.csv").exists()


def test_vectors_of_another_length_are_refused_and_data_is_no_output(train, tmp_path, refusal):
    x = np.random.default_rng(0).normal(size=(40, 5, 2))
    np.savez(tmp_path / "v.npz", x=x, y=x)
    folder = train("model=equivariant_mlp", "data=vectors", f"data.path={tmp_path / 'v.npz'}")
    words = ["predict", f"run={folder.path}", f"input={tmp_path / 'new.npz'}"]
    for factors in ([1e-6, 1e-6], [1, 1e-6], [1e3, 1], [0.1, 0.1]):
        np.savez(tmp_path / "new.npz", x=np.r_[x[:3], x[3:5] * factors])
        assert "new.npz, sample 3: the" in refusal(*words, f"output={tmp_path / 'out.npz'}")
    np.savez(tmp_path / "unrelated.npz", x=x)
    for name in ("v", "new", "unrelated"):
        assert "would overwrite" in refusal(*words, f"output={tmp_path / name}.npz", "overwrite=true")


def test_molecules_in_other_units_or_of_other_elements_are_refused(train, tmp_path, refusal):
    (tmp_path / "m.xyz").write_text(water_frames(20))
    (tmp_path / "test.xyz").write_text(water_frames(2, seed=3).replace("O ", "S "))
    folder = train("experiment=molecules", f"data.path={tmp_path / 'm.xyz'}", f"data.test_path={tmp_path / 'test.xyz'}")
    assert folder.summary()["read/features"].endswith("never in training: S")
    words = ["predict", f"run={folder.path}", f"input={tmp_path / 'new.xyz'}", f"output={tmp_path / 'out.npz'}"]
    for scale in (100, 1.89, 0.1):
        (tmp_path / "new.xyz").write_text(water_frames(2, seed=1) + water_frames(9, seed=2, scale=scale))
        assert "frame 3: the shortest distance" in refusal(*words)
    with pytest.raises(ValueError, match="atomic number 16, was not seen"):
        nonlinlab.load(folder.path)(torch.randn(1, 3, 3), torch.tensor([[16, 1, 1]]))


def test_a_diverged_run_says_so(train, tmp_path, capsys):
    data = write_tables(tmp_path / "data", molecule_tables())
    folder = train("data=graphs", f"data.path={data}", sabotage("nan"), code=3)
    predict(folder.path, data, tmp_path / "out.csv")
    assert "This run diverged. These are its weights of epoch 0." in capsys.readouterr().err
    with pytest.warns(UserWarning, match="diverged"):
        nonlinlab.load(folder.path)


def test_a_large_offset_of_the_targets_costs_no_digits(train, tmp_path):
    rng = np.random.default_rng(0)
    x, y, results = rng.normal(size=(40, 3, 2)).astype(np.float32), rng.normal(size=40), []
    for offset in (0, 1e9):
        np.savez(tmp_path / "v.npz", x=x, y=y + offset)
        folder = train("model=equivariant_mlp", "data=vectors", f"data.path={tmp_path / 'v.npz'}")
        results.append(predict(folder.path, tmp_path / "v.npz", tmp_path / f"{offset}.csv")["prediction"] - offset)
    np.testing.assert_allclose(*results, atol=1e-4)


def test_a_column_that_is_constant_in_training_changes_nothing(train, tmp_path):
    tables, losses = molecule_tables(), []
    tables["graphs"]["split"] = ["train"] * 16 + ["val"] * 4 + ["test"] * 4
    held_out = tables["nodes"]["graph_id"].str[1:].astype(int) >= 16
    for constant, other in ((5, 5), (1e17, 1e17), (1e-9, 1e6), (0, 1e6)):
        tables["nodes"]["dose"] = np.where(held_out, other, constant)
        folder = train("data=graphs", f"data.path={write_tables(tmp_path / 'data', tables)}")
        losses.append(folder.summary()["test/loss"])
    assert len(set(losses)) == 1


def test_a_constant_among_the_targets_does_not_swamp_the_loss(tmp_path):
    tables = molecule_tables()
    tables["graphs"] = tables["graphs"].assign(label=np.sin(np.arange(24)), level=0.1)
    spec = read_graphs(write_tables(tmp_path, tables), label=["label", "level"]).describe(np.arange(19))
    assert spec.output_scale[1] == pytest.approx(0.1)
