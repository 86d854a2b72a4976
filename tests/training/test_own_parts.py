"""A user's own data module, loss, metrics and outputs, and PyG's layers and networks."""

import json

import pandas as pd
import pytest
import torch
from helpers import AUROC, FEW, assert_same_run, evaluate, molecule_tables, path_tables, predict, weights, write_tables
from plugins import Graphs, Pairs
from sklearn.metrics import roc_auc_score

import nonlinlab
from nonlinlab.cli import main
from nonlinlab.data import synthetic_graphs
from nonlinlab.data.batch import outputs_of
from nonlinlab.data.reading import seeded

LAYER = "defaults: [shared/graph_network, _self_]\nlayer: "
CONFIGS = {
    "data/graph_module": "_target_: plugins.Graphs\nbatch_size: 8",
    "data/of_pyg": "_target_: torch_geometric.data.lightning.LightningDataset\nbatch_size: 5\npin_memory: false\n"
    + "".join(f"{part}_dataset: {{_target_: plugins.pyg_graphs, count: 10}}\n" for part in ("train", "val", "test")),
    "data/pairs": "_target_: plugins.Pairs",
    "data/two_targets": "_target_: plugins.TwoTargets",
    "model/line": "_target_: plugins.Line",
    "model/two_heads": "_target_: plugins.TwoHeads",
    "model/shrinking": "_target_: plugins.Shrinking",
    "model/gatv2": LAYER + "{_target_: torch_geometric.nn.GATv2Conv, heads: 2}",
    "model/sage": LAYER + "{_target_: torch_geometric.nn.SAGEConv}",
    "model/whole": "_target_: torch_geometric.nn.GraphSAGE\nhidden_channels: 16\nnum_layers: 2",
}


@pytest.fixture
def conf(tmp_path):
    for name, text in CONFIGS.items():
        (tmp_path / "conf" / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / "conf" / f"{name}.yaml").write_text(text)
    return ["--config-dir", str(tmp_path / "conf")]


@pytest.mark.parametrize("model", ["gatv2", "sage", "whole"])
def test_pygs_layers_and_networks_learn_graphs_and_nodes_and_refuse_weights(train, conf, tmp_path, refusal, model):
    folder = train(*conf, f"model={model}", "trainer.max_epochs=15", "data.num_test=200")
    assert folder.summary()["test/accuracy"] > 0.7 and folder.summary()["stability/symmetry_error"] < 1e-5
    assert evaluate(folder, "trust=true")["test/loss"] == pytest.approx(folder.summary()["test/loss"])
    path = write_tables(tmp_path / "path", path_tables(40))
    nodes = train(*conf, f"model={model}", "data=nodes", f"data.path={path}")
    assert len(predict(nodes.path, path, tmp_path / "out.csv", "trust=true")) == 40
    weighted = write_tables(tmp_path / "weighted", molecule_tables())
    assert "weight" in refusal("train", *conf, f"model={model}", "data=graphs", f"data.path={weighted}")


def test_a_data_module_of_pyg_graphs_is_scored_on_its_own_split_and_resumes(train, conf, refusal, capsys):
    words = [*conf, "data=graph_module", "model=gcn", "model.dropout=0.2"]
    folder = train(*words)
    assert "Unused    edge_attr" in capsys.readouterr().out
    module, model = Graphs(11), nonlinlab.load(folder.path)
    with seeded(0):
        module.setup("test")
    (batch,) = module.test_dataloader()
    loss = torch.nn.functional.cross_entropy(model(batch.x, batch.edge_index, batch.batch), batch.y).item()
    assert folder.summary()["test/loss"] == pytest.approx(loss) == evaluate(folder, "trust=true")["test/loss"]
    assert "unchecked/loss" in evaluate(folder, "trust=true", "data.seed=1")
    assert main(["train", f"resume={folder.path}", "trainer.max_epochs=4", "trust=true"]) == 0
    assert_same_run(folder, train(*words, "trainer.max_epochs=4"))
    assert "no parameter num_workers" in refusal("train", *words, "+data.num_workers=2")


def test_pygs_own_data_module_gets_its_batch_size(train, conf):
    assert torch.load(train(*conf, "data=of_pyg").last_path, weights_only=True)["global_step"] == 4


def test_a_data_modules_hooks_run_and_a_loss_of_the_users_is_minimised(train, conf):
    words = [*conf, "data=pairs", "model=line", "optimizer.lr=0.1", "scheduler=cosine", "trainer.max_epochs=30"]
    folder = train(*words, "task.loss={_target_:torch.nn.L1Loss}")
    (x, y), summary = Pairs().test_dataloader().dataset.tensors, folder.summary()
    errors = nonlinlab.load(folder.path, trust=True)(x).detach().flatten() - 2 * y
    assert summary["test/mae"] == pytest.approx(float(errors.abs().mean())) and summary["test/mae"] < 0.05
    assert summary["test/loss"] == pytest.approx(summary["test/mae"] / float((2 * y).std(correction=0)))


def test_a_further_input_and_output_are_additions(train, conf, refusal):
    words = [*conf, "data=two_targets", "model=two_heads"]
    spread = "{loss:{_target_:torch.nn.L1Loss},weight:3,metrics:{mae:{_target_:torchmetrics.MeanAbsoluteError}}}"
    folder = train(*words, f"+task.outputs.spread={spread}", "monitor=val/spread_mae")
    summary = folder.summary()
    assert summary["test/loss"] == pytest.approx(summary["test/relative_mse"] + 3 * summary["test/spread_mae"])
    assert folder.metrics()[1]["val/spread_mae"] < folder.metrics()[0]["val/spread_mae"]
    assert "the task needs other" in refusal("train", *words, f"+task.outputs.other={spread}")


def test_a_metric_of_the_users_is_maximised_as_it_says_and_equals_scikit_learns(train, tmp_path, capsys):
    folder = train(AUROC, "monitor=val/roc_auc", "trainer.max_epochs=8", "data.num_test=300")
    scores = [row["val/roc_auc"] for row in folder.metrics()]
    assert 0 < folder.summary()["best_epoch"] == scores.index(max(scores))
    model, data = nonlinlab.load(folder.path), synthetic_graphs(num_test=300)
    batch = data.encode(model.spec)(data.split.test)
    expected = roc_auc_score(batch.y, outputs_of(model, batch)["y"].detach().double().softmax(1)[:, 1])
    assert folder.summary()["test/roc_auc"] == pytest.approx(expected)

    train(AUROC, "optimizer.lr=0", "name=idle", "data.num_test=300")
    capsys.readouterr()
    assert main(["report", str(tmp_path), "metric=test/roc_auc"]) == 0
    assert "diag_gnn has the best mean test/roc_auc" in capsys.readouterr().out


def test_a_search_maximises_a_metric_of_the_users(tmp_path):
    words = ["sweep=gcn", "trials=2", "confirm_seeds=1", "workers=1", "logger=none", "trainer.max_epochs=1", *FEW]
    assert main(["sweep", *words, AUROC, "objective=val/roc_auc", f"output_dir={tmp_path}"]) == 0
    assert json.loads((tmp_path / "study.json").read_text())["direction"] == "maximize"


def test_a_comparison_tunes_a_users_models_on_a_users_data_module(conf, tmp_path):
    words = ["models=[sage,whole]", "data=graph_module", "trials=2", "seeds=1", "workers=1", "trainer.max_epochs=1"]
    for more in (
        [*conf, *words, "logger=none", f"output_dir={tmp_path / 'study'}"],
        [f"resume={tmp_path / 'study'}", "trust=true"],
    ):
        assert main(["compare", *more]) == 0
    assert len(list(tmp_path.glob("study/runs/*"))) == 4
    assert sorted(pd.read_csv(tmp_path / "study/results.csv").dropna(subset="test/loss")["model"]) == ["sage", "whole"]


def test_a_penalty_reaches_the_gradient_and_stays_out_of_the_logged_loss(train, conf):
    words = [*conf, "model=shrinking", "data=projection", "optimizer=sgd", "optimizer.momentum=0", *FEW]
    start, stepped = (train(*words, "+trainer.max_steps=1", f"optimizer.lr={lr}") for lr in (0, 2.5e-7))
    halved = {name: weight / 2 for name, weight in weights(start.last_path).items()}
    torch.testing.assert_close(weights(stepped.last_path), halved)
    assert stepped.metrics()[0]["train/loss"] < 100


def test_the_svd_layers_regulariser_shrinks_its_weights(train):
    free, held = (weights(train(f"model.regularisation={factor}", *FEW).last_path) for factor in (0, 100))
    assert all(held[name].norm() < free[name].norm() for name in free if name.endswith(("w.weight", "v.weight")))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("task.loss={_target_:torch.nn.CrossEntropyLoss,reduction:sum}", "mean over the samples"),
        ("task.loss={_target_:torch.nn.BCELoss}", "must take [32, 2] and give one number"),
        ("+task.metrics.table={_target_:torchmetrics.ConfusionMatrix,task:multiclass}", "give one number"),
        ("+task.metrics.accuracy={_target_:torchmetrics.Accuracy,task:multiclass}", "another name"),
        ("+task.metrics.mine={_target_:torch.nn.L1Loss}", "must be a torchmetrics.Metric"),
        ("+task.los=1", "no key task.los"),
        ("+callbacks.mine._target_=torch.nn.ReLU", "must be a lightning.pytorch.Callback"),
        ("callbacks=early_stopping callbacks.early_stopping.monitor=val/los", "whether val/los is better"),
        ("callbacks=early_stopping callbacks.early_stopping.monitor=val/mae", "scores are loss, accuracy"),
        ("callbacks=[swa,early_stoping]", "no callbacks named early_stoping. Choose from: early_stopping"),
        ("+callbacks.mine._target_=lightning.pytorch.callbacks.BatchSizeFinder", "cannot be a BatchSizeFinder"),
        ("callbacks=swa callbacks.swa.swa_lrs=-1.0", "callbacks.swa: The `swa_lrs`"),
        ("+callbacks.mine._target_=nowhere.Mine", "cannot be imported"),
    ],
)
def test_a_part_that_does_not_fit_is_named_and_leaves_no_folder(tmp_path, refusal, words, message):
    assert message in refusal("train", *words.split(), f"output_dir={tmp_path / 'run'}")
    assert not any(tmp_path.iterdir())
