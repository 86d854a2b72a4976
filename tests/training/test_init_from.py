import json

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import FEW, assert_same_run, evaluate, molecule_tables, predict, weights, write_tables

import nonlinlab
from nonlinlab.cli import main

STILL = ["optimizer=sgd", "optimizer.lr=0"]


@pytest.fixture
def parent(train, tmp_path):
    words = ["model=gin", "model.norm=none", "data=graphs"]
    return train(*words, f"data.path={write_tables(tmp_path / 'old', molecule_tables(40))}")


def test_another_optimiser_starts_from_the_best_weights_on_the_same_data(train, parent):
    child = train(f"init_from={parent.path}", *STILL)
    torch.testing.assert_close(weights(child.last_path), weights(parent.best_path), rtol=0, atol=0)
    assert child.summary()["test/loss"] == parent.summary()["test/loss"]
    assert child.config()["optimizer"]["_target_"] == "torch.optim.SGD" and len(child.metrics()) == 2


def test_new_data_is_read_with_the_old_scaling_and_vocabulary(train, parent, tmp_path):
    tables = molecule_tables(30)
    tables["nodes"] = tables["nodes"].replace({"N": "O"}).assign(charge=lambda table: 30 * table["charge"] + 1)
    tables["nodes"] = tables["nodes"].iloc[:, ::-1].assign(mass=lambda table: np.cos(np.arange(len(table))))
    new = write_tables(tmp_path / "new", tables)
    child = train(f"init_from={parent.path}", f"data.path={new}", *STILL)
    expected = predict(parent.path, new, tmp_path / "old.csv", "extrapolate=true")
    assert predict(child.path, new, tmp_path / "new.csv").equals(expected)
    assert child.summary()["dataset"] == "new" and "mass" in child.summary()["read/unused"]
    assert nonlinlab.load(child.path).spec.categories == {"element": ["C", "N", "O"]}
    assert evaluate(child, f"data.path={tmp_path / 'old'}")["left_out"] == 36


def test_new_data_leaves_the_old_split_file_behind(train, parent, tmp_path):
    (tmp_path / "split.json").write_text(json.dumps({"train": [*range(30)], "val": [30], "test": [31]}))
    first = train("data=graphs", f"data.path={tmp_path / 'old'}", f"data.split={tmp_path / 'split.json'}")
    tables = molecule_tables(50)
    tables["nodes"]["charge"] += 0.1
    child = train(f"init_from={first.path}", f"data.path={write_tables(tmp_path / 'new', tables)}")
    assert child.summary()["data/train_size"] == 40


def test_it_resumes_without_its_parent(train, parent):
    short, whole = (train(f"init_from={parent.path}", "scheduler=constant", f"trainer.max_epochs={n}") for n in (2, 4))
    parent.best_path.unlink()
    assert main(["train", f"resume={short.path}", "trainer.max_epochs=4"]) == 0
    assert_same_run(short, whole)


def test_a_comparison_tunes_and_resumes_from_a_parent(parent, tmp_path):
    words = ["models=[gin]", "model.norm=none", "data=graphs", f"data.path={tmp_path / 'old'}", "trainer.max_epochs=1"]
    words += ["candidates=['optimizer.lr=0','optimizer.lr=9']", "seeds=1", "workers=1", "logger=none"]
    for _ in range(2):
        assert main(["compare", *words, f"init_from={parent.path}", f"output_dir={tmp_path / 'study'}"]) == 0
    (score,) = pd.read_csv(tmp_path / "study/results.csv")["test/loss"]
    assert score == pytest.approx(parent.summary()["test/loss"])


def test_samples_that_the_parent_has_seen_are_never_tested(train, parent, refusal):
    words = [f"init_from={parent.path}", "data.fractions=[0.2,0.1,0.7]", "data.seed=1"]
    child = train(*words)
    assert 0 < child.summary()["data/test_size"] <= 4 and "init_from has seen" in child.summary()["read/split"]
    assert evaluate(child)["test/loss"] == pytest.approx(child.summary()["test/loss"])
    assert "all 1 test samples" in refusal("train", *words, "data.fractions=[0.9,0.08,0.02]", "data.seed=2")


def test_what_does_not_fit_is_refused(train, parent, refusal, tmp_path):
    words = ["train", f"init_from={parent.path}", f"output_dir={tmp_path / 'refused'}"]
    assert "model.activation was relu, and would be tanh" in refusal(*words, "model.activation=tanh")
    assert "keeps the architecture" in refusal(*words, "model=gcn")
    for setting in ("data.standardise=false", "data.classes=[safe,toxic,other]"):
        assert "reads data as its run did" in refusal(*words, setting)
    tables = molecule_tables()
    tables["nodes"].loc[1, "element"] = "Xe"
    assert "'Xe' was not seen" in refusal(*words, f"data.path={write_tables(tmp_path / 'xe', tables)}")
    assert "holds no run" in refusal("train", f"init_from={tmp_path / 'nowhere'}")
    assert not (tmp_path / "refused").exists()
    train(f"init_from={parent.best_path}", "model.dropout=0.5")


def test_generated_data_of_another_dimension(train):
    first = train("model=equivariant_mlp", *FEW)
    child = train(f"init_from={first.path}", "data.n=16", *STILL)
    assert child.summary()["test/loss"] == pytest.approx(evaluate(first, "data.n=16")["test/loss"])
