import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import FEW, evaluate, molecule_tables, predict, write_tables

import nonlinlab
from nonlinlab.errors import UserError


def test_a_moved_run_predicts_a_subset_as_it_does_the_whole(train, tmp_path, refusal):
    tables = molecule_tables()
    data = write_tables(tmp_path / "data", tables)
    folder = train("data=graphs", f"data.path={data}")
    assert evaluate(folder)["test/loss"] == pytest.approx(folder.summary()["test/loss"])
    whole = predict(folder.path, data, tmp_path / "whole.csv")
    assert list(whole) == ["id", "prediction", "probability_safe", "probability_toxic"]
    assert list(whole["id"]) == list(tables["graphs"]["graph_id"])
    assert ((whole["probability_toxic"] > 0.5) == (whole["prediction"] == "toxic")).all()

    moved = shutil.move(folder.path, tmp_path / "elsewhere")
    shutil.rmtree(data)
    carbon_only = {name: tables[name].query("graph_id == 'm0'").iloc[:, ::-1].copy() for name in ("nodes", "edges")}
    part = predict(moved, write_tables(tmp_path / "part", carbon_only), tmp_path / "part.csv")
    pd.testing.assert_frame_equal(part, whole[:1], rtol=1e-5)
    carbon_only["nodes"].loc[1, "element"] = "Xe"
    words = ["predict", f"run={moved}", f"input={write_tables(tmp_path / 'part', carbon_only)}"]
    assert "row 3: element 'Xe' was not seen in training" in refusal(*words, f"output={tmp_path / 'no.csv'}")
    assert "overwrite the input" in refusal(*words, f"output={tmp_path / 'part/nodes.csv'}")


def test_scalars_come_back_in_the_users_units_and_text_stays_text(train, tmp_path):
    tables = {name: table.replace({"m0": "=1+1"}) for name, table in molecule_tables().items()}
    tables["graphs"]["label"] = 1e6 + np.arange(24) / 7
    data = write_tables(tmp_path / "données (1), [a]", tables)
    words = ["data.fractions=[0.9,0.05,0.05]", "trainer.max_epochs=200", "+trainer.limit_val_batches=0"]
    folder = train(
        "data=graphs",
        f"data.path={data}",
        "model=gin",
        "model.norm=none",
        "optimizer.lr=0.02",
        "scheduler=cosine",
        *words,
    )
    table = predict(folder.path, data, tmp_path / "out.csv")
    assert list(table) == ["id", "prediction"] and table["id"][0] == "'=1+1"
    errors = (table["prediction"] - tables["graphs"]["label"]).abs()
    assert errors.median() < 0.03  # float32 has steps of 0.06 here


def test_nodes_are_predicted_from_tables_with_a_split_column(train, tmp_path):
    nodes = pd.DataFrame({"id": list("abcdefg"), "size": range(7), "label": [*"xyxyxy", None]})
    nodes["split"] = ["train", "train", "train", "val", "test", "test", None]
    data = write_tables(
        tmp_path / "data", {"nodes": nodes, "edges": pd.DataFrame({"from": list("abc"), "to": list("gfe")})}
    )
    folder = train("data=nodes", f"data.path={data}", "model=spectral_gnn")
    table = predict(folder.path, data, tmp_path / "out.csv")
    assert list(table["id"]) == list("abcdefg")
    assert (table["prediction"][4:6] == nodes["label"][4:6]).mean() == folder.summary()["test/accuracy"]


@pytest.mark.parametrize("target", ["vectors", "classes", "scalars"])
def test_vectors_are_predicted_as_the_loaded_model_gives_them(train, tmp_path, target):
    rng = np.random.default_rng(0)
    x = (50 * rng.normal(size=(40, 5, 4))).view(np.complex128)
    y = {"vectors": 1j * x[..., :1], "classes": np.array(["a", "b"] * 20), "scalars": abs(x).sum(1)}[target]
    np.savez(tmp_path / "data.npz", x=x, y=y)
    np.savez(tmp_path / "new.npz", x=x[:7])
    folder = train("model=equivariant_mlp", "data=vectors", f"data.path={tmp_path / 'data.npz'}")
    model = nonlinlab.load(folder.path)
    output = model(torch.from_numpy(x[:7])).detach()
    result = predict(folder.path, tmp_path / "new.npz", tmp_path / ("out.npz" if target == "vectors" else "out.csv"))
    predicted = result["prediction"] if target == "vectors" else result.iloc[:, -2:].to_numpy()
    np.testing.assert_allclose(predicted, output.softmax(1) if target == "classes" else output, rtol=1e-5)
    assert not model.training and model.spec.target == target


def test_forces_are_predicted_for_every_frame(train, shared, tmp_path):
    with np.load(shared / "molecules/rmd17_ethanol/train.npz") as arrays:
        np.savez(tmp_path / "few.npz", z=arrays["z"], R=arrays["R"][:30], F=arrays["F"][:30])
    folder = train("experiment=molecules", f"data.path={tmp_path / 'few.npz'}")
    forces = predict(folder.path, tmp_path / "few.npz", tmp_path / "out.npz")["prediction"]
    assert forces.shape == (30, 9, 3) and abs(forces.sum(1)).max() < 1e-4 < abs(forces).max()
    assert folder.summary()["stability/symmetry_error"] < 1e-4


def test_evaluate_refuses_data_that_the_model_cannot_take(train, refusal):
    words = ["evaluate", f"run={train('model=mlp', *FEW).path}"]
    assert "n = 8" in refusal(*words, "data.n=64")
    assert "takes vectors, but the data holds graphs" in refusal(*words, "data=synthetic_graphs")


def test_predict_and_evaluate_take_a_device(train, tmp_path, refusal):
    data = write_tables(tmp_path / "data", molecule_tables())
    folder = train("data=graphs", f"data.path={data}")
    assert evaluate(folder, "device=cpu")["test/loss"] == pytest.approx(folder.summary()["test/loss"])
    assert len(predict(folder.path, data, tmp_path / "out.csv", "device=cpu")) == 24
    for device in ("cuda:99", "abacus", "meta"):
        assert f"device={device} cannot be used" in refusal("evaluate", f"run={folder.path}", f"device={device}")


def test_a_checkpoint_cannot_run_code_and_a_newer_one_is_refused(train, tmp_path):
    folder = train(*FEW)
    checkpoint = torch.load(folder.best_path, weights_only=True)
    named = checkpoint["config"] | {"model": {"_target_": "os.mkdir", "path": str(tmp_path / "ran")}}
    for change, message in [
        ({"config": named}, "os.mkdir"),
        ({"spec": tmp_path}, "plain data"),
        ({"format_version": 3}, "version 3"),
    ]:
        torch.save(checkpoint | change, folder.best_path)
        with pytest.raises(UserError, match=message):
            nonlinlab.load(folder.path)
    assert not (tmp_path / "ran").exists()
