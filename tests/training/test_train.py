import json
import math
from unittest.mock import ANY

import pytest
import torch
from helpers import FEW, GRAPH_MODELS, ROOT, assert_same_run, evaluate, untimed, weights
from plugins import sabotage

import nonlinlab
from nonlinlab.cli import main
from nonlinlab.data import synthetic_graphs
from nonlinlab.data.batch import outputs_of
from nonlinlab.runs import RunFolder

OPTIONS = [
    f"{group}={path.stem}"
    for group in ("model", "optimizer", "scheduler", "debug", "callbacks")
    for path in sorted((ROOT / "conf" / group).glob("*.yaml"))
    if path.stem != "equivariant_gnn"  # which needs a file
] + [
    "model.svd=none model.regularise=output",
    "model.rank=2 model.sign=smooth",
    "trainer.precision=bf16-mixed trainer.gradient_clip_val=1",
    "+trainer.check_val_every_n_epoch=2 +trainer.accumulate_grad_batches=2",
    "model=mlp model.augment=true data=lennard_jones",
    "model=equivariant_mlp trainer.precision=bf16-mixed model.activation=learned",
    "model=equivariant_mlp optimizer=sgd trainer.gradient_clip_val=0.1 trainer.gradient_clip_algorithm=value",
    "experiment=beamforming",
]


@pytest.mark.parametrize("options", OPTIONS)
def test_every_option_trains_and_leaves_a_whole_folder(train, options):
    folder = train(*options.split(), *FEW)
    summary = folder.summary()
    assert summary["status"] == "finished" and math.isfinite(summary["test/loss"])
    assert (summary["stability/symmetry_error"] < 1e-5) == (summary["model"] != "mlp")
    assert [row["epoch"] for row in folder.metrics()] == [0, 1, *[2] * ("swa" in options)]
    assert folder.curves_path.read_bytes().startswith(b"\x89PNG") and folder.best_path.exists()


@pytest.mark.cuda
@pytest.mark.parametrize("precision", ["32-true", "64-true", "16-mixed", "bf16-mixed"])
@pytest.mark.parametrize("model", [*GRAPH_MODELS, "equivariant_mlp", "equivariant_set"])
def test_training_on_a_gpu(train, model, precision):
    summary = train(f"model={model}", "trainer.accelerator=gpu", f"trainer.precision={precision}", *FEW).summary()
    assert math.isfinite(summary["test/loss"]) and summary["stability/symmetry_error"] < 1e-3


@pytest.mark.cuda
@pytest.mark.parametrize("model", [*GRAPH_MODELS, "equivariant_mlp"])
def test_a_seed_fixes_the_numbers_on_a_gpu(train, model):
    assert_same_run(*(train(f"model={model}", "trainer.accelerator=gpu", "trainer.max_epochs=5") for _ in range(2)))


@pytest.mark.parametrize("name", ["MUTAG", "PROTEINS", "NCI1", "ENZYMES", "IMDB-BINARY", "Acyclic"])
def test_every_tu_set_trains_as_it_is(train, shared, name):
    summary = train("data=graphs", f"data.path={shared / 'tu' / name}", "trainer.max_epochs=1").summary()
    assert summary["stability/nonfinite_steps"] == 0
    assert ("test/mae" if name == "Acyclic" else "test/accuracy") in summary


def test_the_stock_svd_diverges_on_real_molecules(train, shared):
    words = ["model.svd=stock", "data=graphs", f"data.path={shared / 'tu/MUTAG'}", "trainer.max_epochs=20"]
    assert train(*words, code=3).summary()["stability/nonfinite_steps"] == 1


def test_the_default_model_learns_the_papers_data(train):
    assert train("trainer.max_epochs=30").summary()["test/accuracy"] > 0.7


def test_the_equivariant_model_learns_projection_and_carries_it_to_other_dimensions(train, tmp_path):
    folder = train("model=equivariant_mlp", "trainer.max_epochs=25", "scheduler.gamma=0.87")
    assert main(["evaluate", f"run={folder.path}", "data.n=64", f"output={tmp_path / 'far.json'}"]) == 0
    assert folder.summary()["test/relative_mse"] < 2e-3
    assert json.loads((tmp_path / "far.json").read_text())["test/relative_mse"] < 2e-3


def test_double_precision_reaches_complex_weights(train):
    folder = train("model=equivariant_mlp", "trainer.precision=64-true", *FEW)
    assert folder.summary()["stability/symmetry_error"] < 1e-12
    assert {tensor.dtype for tensor in weights(folder.best_path).values()} == {torch.float64}


def test_a_seed_fixes_the_numbers_and_probes_do_not_change_them(train):
    first, again, other = (train(f"seed={seed}", "model.dropout=0.2", "stability.every=1", *FEW) for seed in (0, 0, 1))
    assert_same_run(again, first)
    assert untimed(other) != untimed(first)
    unprobed = train("model.dropout=0.2", "stability.every=null", *FEW)
    torch.testing.assert_close(weights(unprobed.last_path), weights(first.last_path), rtol=0, atol=0)


def test_the_test_score_is_that_of_the_best_validation_epoch(train):
    long = train("trainer.max_epochs=40", "patience=3", "optimizer.lr=0.05", *FEW)
    losses, summary = [row["val/loss"] for row in long.metrics()], long.summary()
    assert summary["best_epoch"] == losses.index(min(losses)) == len(losses) - 4
    short = train(f"trainer.max_epochs={summary['best_epoch'] + 1}", "optimizer.lr=0.05", *FEW)
    assert short.summary()["test/loss"] == summary["test/loss"]


def test_a_nan_ends_the_run_as_diverged_and_is_never_the_best(train):
    folder = train(sabotage("nan"), "trainer.max_epochs=5", *FEW, code=3)
    summary = folder.summary()
    assert (summary["status"], summary["stability/nonfinite_steps"], summary["best_epoch"]) == ("diverged", 1, 0)
    assert all(
        tensor.isfinite().all() for path in (folder.best_path, folder.last_path) for tensor in weights(path).values()
    )


def test_an_error_marks_the_run_as_failed_and_keeps_its_progress(train, tmp_path):
    with pytest.raises(RuntimeError, match="sabotaged"):
        train(sabotage("error"), *FEW, name="broken")
    assert json.loads((tmp_path / "broken/summary.json").read_text())["status"] == "failed"
    assert torch.load(tmp_path / "broken/checkpoints/last.ckpt", weights_only=True)["epoch"] == 0


def test_a_folder_that_holds_a_run_is_never_overwritten(train, refusal):
    folder = train(*FEW)
    before = folder.summary_path.read_bytes()
    assert "already holds a run" in refusal("train", "model=gcn", f"output_dir={folder.path}")
    assert folder.summary_path.read_bytes() == before


@pytest.mark.parametrize("model", [*GRAPH_MODELS, "equivariant_mlp", "mlp"])
def test_a_parameter_budget_matches_the_weights_that_train(train, model):
    folder = train(f"model={model}", "parameter_budget=5000", *FEW)
    (state,) = torch.load(folder.last_path, weights_only=True)["optimizer_states"]
    trained = sum(moments["exp_avg"].numel() for moments in state["state"].values())
    assert folder.summary()["parameters"] == trained == pytest.approx(5000, 0.06)


def test_a_stored_config_runs_again(train, tmp_path):
    first = train("model=gin", "seed=4", *FEW)
    assert main(["train", "-cp", str(first.path), "-cn", "config", f"output_dir={tmp_path / 'again'}"]) == 0
    assert_same_run(type(first)(tmp_path / "again"), first)


def test_a_users_own_model_is_one_file_and_one_yaml_and_loads_only_when_trusted(train, tmp_path, refusal):
    (tmp_path / "conf/model").mkdir(parents=True)
    (tmp_path / "conf/model/mine.yaml").write_text("_target_: plugins.FirstComponent\n")
    folder = train("--config-dir", tmp_path / "conf", "model=mine", "data=projection", *FEW)
    assert folder.summary()["stability/symmetry_error"] > 0.1
    for command in (["evaluate", f"run={folder.path}"], ["train", f"resume={folder.path}"]):
        assert "plugins.FirstComponent" in refusal(*command)
        assert main([*command, "trust=true"]) == 0


def test_a_pyg_data_set_plugs_in(train):
    words = ["+data.dataset={_target_:torch_geometric.datasets.KarateClub}", "data=nodes", "model=gcn"]
    summary = train(*words).summary()  # its one mask marks four nodes for training
    assert [summary[f"data/{part}_size"] for part in ("train", "val", "test")] == [3, 1, 30]


@pytest.mark.parametrize("interval", ["3", "0.5"])
def test_the_validation_loss_is_that_of_the_saved_weights(train, interval):
    folder = train(f"+trainer.val_check_interval={interval}", "data.batch_size=8", "optimizer.lr=0.05", *FEW)
    model, data = nonlinlab.load(folder.path), synthetic_graphs(33, 9, 9)
    batch = data.encode(model.spec)(data.split.val)
    loss = torch.nn.functional.cross_entropy(outputs_of(model, batch)["y"].detach(), batch.y)
    assert folder.summary()["val/loss"] == pytest.approx(float(loss), rel=1e-5)


@pytest.mark.parametrize("limit", ["check_val_every_n_epoch=5", "limit_val_batches=0", "max_steps=1"])
def test_a_run_without_validation_keeps_its_last_weights(train, limit):
    folder = train(f"+trainer.{limit}", *FEW)
    torch.testing.assert_close(weights(folder.best_path), weights(folder.last_path), rtol=0, atol=0)
    assert evaluate(folder)["test/loss"] == pytest.approx(folder.summary()["test/loss"])


def test_a_stored_config_takes_other_options_and_its_schedule_a_new_length(train, tmp_path):
    words = ["-cp", str(train("scheduler=cosine", *FEW).path), "-cn", "config", "trainer.max_epochs=4"]
    words += ["optimizer=sgd", "trainer=cpu", "model=gcn"]
    expected = train("scheduler=cosine", "trainer.max_epochs=4", "optimizer=sgd", "model=gcn", *FEW)
    assert main(["train", *words, f"output_dir={tmp_path / 'again'}"]) == 0
    assert RunFolder(tmp_path / "again").config() == expected.config() | {"choices": ANY}
