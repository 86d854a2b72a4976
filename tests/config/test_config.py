import re
import subprocess
import sys

import pytest
from helpers import ROOT

from nonlinlab.config import Composer, amend, from_stored, instantiate, require_trusted, validate
from nonlinlab.config.composition import as_overrides
from nonlinlab.errors import UserError


@pytest.mark.parametrize(
    ("overrides", "data"),
    [
        ([], "synthetic_graphs"),
        (["model=mlp"], "projection"),
        (["model=equivariant_mlp", "data=beamforming"], "beamforming"),
        (["sweep=equivariant_mlp"], "projection"),
    ],
)
def test_a_model_brings_its_data_and_an_explicit_choice_wins(overrides, data):
    assert Composer().compose(overrides)["choices"]["data"] == data


def test_one_large_graph_gets_its_own_network_defaults():
    models = [Composer().compose(words)["model"] for words in ([], ["data=nodes"], ["data=nodes", "model.dropout=0.1"])]
    assert [model["dropout"] for model in models] == [0, 0.5, 0.1]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model=gat", "no model named gat. Choose from: diag_gnn"),
        ("model.hiden_channels=8", "Did you mean model.hidden_channels?"),
        ("data=graphs", "data.path is required"),
        ("data=graphs data.path=/no/such/folder", "/no/such/folder does not exist"),
        ("model=gcn data=projection", "takes graphs, but data=projection holds vectors"),
        ("model=gcn,gin", "add -m"),
        ("data.batch_size=0", "at least 1"),
        ("optimizer.lr=fast", "optimizer.lr must be a number"),
        ("trainer.precision=bf16-true", "trainer.precision must be one of"),
        ("monitor=test/loss", "validation score"),
        ("monitor=val/mae", "val/loss, val/accuracy"),
        ("task.loss=l1", "task.loss=l1 is for regression"),
        ("task.loss=l3", "task.loss must be mse, l1, huber or a _target_"),
        ("task.class_weights=heavy", "task.class_weights must be balanced, or a weight"),
        ("task.class_weights={cat:2}", "names cat, which is none of 0, 1"),
        ("model=mlp task.class_weights=balanced", "no effect with vectors"),
        ("model.walk_steps=8", "no effect with model.encoding=none"),
        ("model.virtual_node=true model.num_layers=1", "at least 2"),
        ("model.diffusion=true", "whole graphs"),
        ("model.input_dropout=1.5", "between 0 and 1"),
        ("data=cycles data.num_nodes=7", "must be even"),
        ("data=point_clouds data.num_nodes=3", "over 4"),
        ("data=point_clouds data.rotate=no", "true or false"),
        ("scheduler=linear scheduler.warmup=5", "a share of the run"),
        ("model.pooling=median", "pooling must be one of"),
        ("+model.depth=3", "depth"),
        ("+patiense=3", "no key patiense. Did you mean patience?"),
        ("+stability.evry=3", "Did you mean stability.every?"),
        ("+logger.projekt=a", "Did you mean logger.project?"),
        ("+model._targt_=a", "no key model._targt_"),
        ("+data.num_trian=3", "num_trian"),
        ("model.bias=maybe", "model.bias must be true or false"),
        ("test=flase", "test must be true or false"),
        ("model=equivariant_mlp model.cutoff=2", "model.cutoff=2 has no effect with model.activation=sigmoid"),
        ("model=equivariant_mlp model.activation=softsign model.kappa_init=1", "no effect"),
        ("model.svd=none model.rank=2", "model.rank=2 has no effect with model.svd=none"),
        ("model=gin +model.layer.adjacency=normalised", "no effect with model.adjacency=raw"),
        ("data=nodes data.path=. model.pooling=max", "no effect with data=nodes"),
        ("trainer.gradient_clip_algorithm=value", "no effect with trainer.gradient_clip_val=null"),
        ("parameter_budget=1000 model.hidden_channels=8", "parameter_budget=null"),
        ("logger.project=team/mine", "logger.project must be at most 128 characters, with none of /"),
        (f"logger.tags=[{'a' * 65}]", "logger.tags must be texts of 1 to 64 characters"),
        ("trainer.devices=0", "trainer.devices must be auto, a positive number or a list"),
        ("data.num_workers=-1", "data.num_workers must be a whole number of at least 0"),
        ("+callbacks.mine.patience=3", "callbacks.mine._target_ is required"),
        ("+trainer.max_epoch=3", "max_epoch"),
        ("model.hidden_channels=10000000", "GB of memory"),
        ("data.num_train=100000000000", "GB of memory"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_folder(tmp_path, refusal, overrides, message):
    assert message in refusal("train", *overrides.split(), f"output_dir={tmp_path / 'a/run'}")
    assert not any(tmp_path.iterdir())


def test_a_config_mistake_is_answered_without_importing_torch():
    script = "import sys; from nonlinlab.cli import main; code = main(['train', 'model=gcn', 'data=projection']); "
    result = subprocess.run([sys.executable, "-c", script + "print(code, 'torch' in sys.modules)"], capture_output=True)
    assert result.stdout.split() == [b"2", b"False"]


def test_values_survive_the_override_grammar():
    values = {"name": "a, 'b' [é]", "patience": None, "optimizer.lr": 1e-05, "test": False}
    config = amend(Composer().compose([]), as_overrides(values), Composer())
    assert (config["name"], config["patience"], config["optimizer"]["lr"], config["test"]) == tuple(values.values())


def test_a_key_of_ones_own_may_serve_others():
    config = Composer().compose(["+width=8", "model.hidden_channels=${width}"])
    assert config["model"]["hidden_channels"] == 8 and "width" not in config


def test_another_option_of_a_group_keeps_what_it_does_not_set():
    words = ["trainer.max_epochs=7", "+trainer.max_steps=9", "trainer.devices=2", "optimizer.lr=0.3"]
    config = amend(Composer().compose(words), ["trainer=cpu", "scheduler=cosine", "optimizer=sgd"], Composer())
    assert config == Composer().compose([*words[:2], words[3], "trainer=cpu", "scheduler=cosine", "optimizer=sgd"])
    assert amend(config, ["trainer.max_epochs=20"], Composer())["scheduler"]["T_max"] == 20


def test_only_shipped_targets_are_trusted():
    require_trusted(Composer().compose([]))
    with pytest.raises(UserError, match=r"os\.system"):
        require_trusted({"model": {"layer": [{"_target_": "os.system"}]}})
    for option in (
        "logger=csv logger.name=../other",
        "callbacks=model_checkpoint callbacks.model_checkpoint.dirpath=x",
    ):
        require_trusted(Composer().compose(option.split()[:1]))
        with pytest.raises(UserError, match="would write to"):
            require_trusted(Composer().compose(option.split()))


def test_a_stored_config_opens_with_what_format_1_accepted():
    stored = validate(Composer().compose([])).plain() | {"test": "flase", "unread": 1}
    stored["model"] = {"_target_": "mine.Network", "residual": "gated"}
    assert from_stored(stored).test is True and validate(from_stored(stored).plain()).model.plain() == stored["model"]


def test_a_stored_config_resolves_no_interpolation(monkeypatch):
    monkeypatch.setenv("SECRET", "key")
    text = "${oc.env:SECRET}"
    assert instantiate({"_target_": "types.SimpleNamespace", "a": [text]}, "data").a == [text]
    with pytest.raises(UserError, match="cannot hold the text"):
        instantiate(
            {"_target_": "types.SimpleNamespace", "a": {"_target_": "types.SimpleNamespace", "b": text}}, "data"
        )


def test_only_training_imports_lightning():
    modules = "nonlinlab.inference.evaluation, nonlinlab.inference.prediction, nonlinlab.studies.publishing"
    script = f"import sys, {modules}; assert 'lightning' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_imports_point_down_the_layers():
    layers = ["cli", "studies", "training", "inference", "reports stability", "tasks data", "nn"]
    layers += ["linalg runs config", "files", "errors"]
    depth = {package: level for level, names in enumerate(layers) for package in names.split()}
    for path in (ROOT / "src/nonlinlab").glob("*/**/*.py"):
        own = path.relative_to(ROOT / "src/nonlinlab").parts[0]
        for imported in re.findall(r"from nonlinlab\.(\w+)", path.read_text("utf-8")):
            assert depth[imported] >= depth[own], f"{path} imports {imported}"
