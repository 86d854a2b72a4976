import gzip
import json
import subprocess
import sys

import pytest
import yaml
from helpers import ROOT

from nonlinlab.cli import main
from nonlinlab.config import Composer, flatten, validate
from nonlinlab.errors import UserError
from nonlinlab.studies.comparison_plan import plan_comparison
from nonlinlab.studies.space import random_points
from nonlinlab.studies.sweep_plan import plan_sweep, without_password
from nonlinlab.studies.tuning import GENERAL_SPACE, OF_GRAPH_NETWORK


@pytest.mark.parametrize("name", ["diag_paper", "synthetic", "cora", "tu_folds", "structure", "poses"])
def test_shipped_comparisons_give_every_model_the_same_budget(name, shared, monkeypatch):
    monkeypatch.setenv("NONLINLAB_DATA", str(shared))
    extra = [f"data.path={shared}"] * (name == "cora")
    plan = plan_comparison(Composer(), [f"experiment={name}", *extra], {})
    budgets = {(entry["candidates"][0]["dataset"], len(entry["candidates"])) for entry in plan["entries"]}
    assert len(budgets) == len(dict(budgets))
    assert all(config["parameter_budget"] for entry in plan["entries"] for config in entry["candidates"])


def test_lists_multiply_the_variants_and_all_share_the_first_ones_data():
    plan = plan_comparison(Composer(), ["model.activation=relu,tanh"], {"models": ["equivariant_mlp", "mlp"]})
    configs = [entry["candidates"][0] for entry in plan["entries"]]
    assert [config["name"] for config in configs][::3] == ["equivariant_mlp,activation=relu", "mlp,activation=tanh"]
    assert {config["dataset"] for config in configs} == {"projection"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("compare seeds=3", "Say what to compare"),
        ("compare models=[gcn,mlp]", "takes vectors"),
        ("compare models=[gcn] data.num_nodes=5,6", "same data for all"),
        ("compare models=[gcn] trainer=ddp_cpu", "one device"),
        ("compare models=[gcn] seeds=10000000000", "100,000 runs"),
        ("sweep sweep=gcn objective=test/accuracy", "test split never guides"),
        ("compare model=equivariant_mlp model.activation=relu,tanh model.cutoff=2", "no effect"),
        ("compare models=[gcn] +patiense=2", "no key patiense"),
        ("compare models=[gcn] variants.other=seed=3", "sets seed"),
        ("compare models=[gcn] test=false", "sets test"),
        ("compare models=[gcn] trials=2 candidates=[seed]", "not both"),
        ("sweep sweep=gcn monitor=val/accuracy", "objective=val/accuracy"),
        ("sweep sweep=gcn space={data.seed:{low:0,high:3}}", "cannot vary data.seed"),
        ("sweep model=gcn", "Name a search space"),
        ("compare models=[gcn] folds=absent.json", "The folds in absent.json cannot be read"),
    ],
)
def test_mistakes_are_named(tmp_path, refusal, words, message):
    assert message in refusal(*words.split(), f"output_dir={tmp_path / 'study'}")


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "conf/model").glob("*.yaml")))
def test_every_model_has_a_search_space_whose_points_compose(name):
    words = [f"sweep={name}", *[f"data.path={ROOT}"] * (name == "equivariant_gnn")]  # which has no generated data
    plan = plan_sweep(Composer(), [*words, "model.num_layers=2"], {})
    assert plan["config"]["choices"]["model"] == name and "model.num_layers" not in plan["space"]
    point = random_points(plan["space"], 1)[0]
    config = validate(Composer().compose([*words, *(f"{key}={value}" for key, value in point.items())]))
    assert config.optimizer.lr == point["optimizer.lr"]


def test_the_exported_sweep_runs_with_the_agents_own_formatting(tmp_path, monkeypatch):
    from wandb.sdk.launch.sweeps.utils import create_sweep_command, create_sweep_command_args

    from nonlinlab.runs import RunFolder

    (tmp_path / "conf/sweep").mkdir(parents=True)
    space = yaml.safe_load((ROOT / "conf/sweep/diag_gnn.yaml").read_text())["sweep"]["space"]
    space |= {"model.rank": {"choices": [None, 4]}, "model.bias": {"choices": [False]}}
    (tmp_path / "conf/sweep/mine.yaml").write_text(yaml.safe_dump({"space": space}))
    words = ["sweep=mine", "objective=val/accuracy", "trainer.max_epochs=1", "logger=none"]
    assert main(["sweep", "-cd", str(tmp_path / "conf"), *words, f"export={tmp_path / 'sweep.yaml'}"]) == 0
    sweep = yaml.safe_load((tmp_path / "sweep.yaml").read_text())
    assert sweep["metric"] == {"name": "val/accuracy", "goal": "maximize"}

    chosen = {key: {"value": p["values"][0] if "values" in p else p["min"]} for key, p in sweep["parameters"].items()}
    command = create_sweep_command(sweep["command"])
    arguments = [*command[command.index("train") : -1], *create_sweep_command_args({"args": chosen})["args_no_hyphens"]]
    monkeypatch.setenv("WANDB_SWEEP_ID", "sweep")
    monkeypatch.setenv("WANDB_RUN_ID", "given")
    assert main([*arguments, f"output_dir={tmp_path / 'run'}"]) == 0
    folder = RunFolder(tmp_path / "run")
    assert folder.config()["model"]["rank"] is None and folder.config()["model"]["bias"] is False
    assert "val/accuracy" in folder.summary() and folder.summary()["run_id"] == "given"
    assert main([*arguments, "optimizer.lr=1e30", f"output_dir={tmp_path / 'bad'}"]) == 0
    assert RunFolder(tmp_path / "bad").summary()["status"] == "diverged"


def test_an_exported_stability_objective_is_the_runs_summary(tmp_path):
    assert main(["sweep", "sweep=gcn", "objective=stability/grad_norm_max", f"export={tmp_path / 'sweep.yaml'}"]) == 0
    metric = yaml.safe_load((tmp_path / "sweep.yaml").read_text())["metric"]
    assert metric == {"name": "run/stability/grad_norm_max", "goal": "minimize"}


def own_models(folder):
    """`mine` is a layer in the graph network, and `whole` a network with few settings."""
    (folder / "model").mkdir()
    (folder / "model/mine.yaml").write_text("defaults: [gin]")
    (folder / "model/whole.yaml").write_text("{_target_: my.Network, kind: graphs, num_layers: 2, norm: 0.5}")
    return Composer(overlay=folder)


def tuned(entry):
    default, *others = map(flatten, entry["candidates"])
    return {key for other in others for key in other if other[key] != default[key]}


def test_a_model_without_a_sweep_file_is_tuned_in_the_general_space_and_the_plan_says_so(tmp_path):
    plan = plan_comparison(own_models(tmp_path), [], {"models": ["mine", "whole", "gin"], "trials": 5})
    mine, whole, gin = plan["entries"]
    assert [config | {"name": "gin", "choices": None} for config in mine["candidates"]] == [
        config | {"choices": None} for config in gin["candidates"]
    ]
    assert tuned(whole) == {"optimizer.lr", "optimizer.weight_decay", "model.num_layers"}
    assert "no sweep/mine.yaml" in plan["searches"][0] and "others only" not in plan["searches"][0]
    assert "others only: model.hidden_channels, model.dropout" in plan["searches"][1]
    assert plan["searches"][2].startswith("Tuning gin in sweep/gin.yaml")


def test_a_users_sweep_file_is_its_models_space(tmp_path):
    (tmp_path / "sweep").mkdir()
    (tmp_path / "sweep/whole.yaml").write_text("space: {model.norm: {low: 0.0, high: 1.0}}")
    composer, settings = own_models(tmp_path), {"models": ["whole"], "trials": 2}
    assert tuned(plan_comparison(composer, [], settings)["entries"][0]) == {"model.norm"}
    with pytest.raises(UserError, match="Nothing is left to tune for whole"):
        plan_comparison(composer, ["model.norm=0.1"], settings)


@pytest.mark.parametrize("path", sorted((ROOT / "conf/sweep").glob("*.yaml")), ids=lambda path: path.stem)
def test_the_general_space_has_the_shipped_ranges(path):
    shipped, general = yaml.safe_load(path.read_text())["sweep"]["space"], GENERAL_SPACE | OF_GRAPH_NETWORK
    assert all(shipped[key] == general[key] for key in shipped.keys() & general.keys())


def test_compressed_folds_are_counted_without_importing_torch(tmp_path):
    folds = tmp_path / "folds.json.gz"
    folds.write_bytes(gzip.compress(json.dumps([{"test": [0]}, {"test": [1]}]).encode("utf-16")))
    words = ["compare", "models=[gcn]", "data=graphs", f"data.path={tmp_path}", f"data.split={folds}", "folds=3"]
    script = f"import sys; from nonlinlab.cli import main; main({words}); print('torch' in sys.modules)"
    answer = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path)
    assert "has 2 folds, not 3" in answer.stderr and answer.stdout.strip() == "False"


def test_a_shared_setting_may_be_meant_for_one_variant():
    words = ["model=equivariant_mlp", "model.activation=tanh,threshold", "model.cutoff=2"]
    assert len(plan_comparison(Composer(), words, {})["entries"]) == 2


def test_a_storage_password_is_not_repeated():
    assert (
        without_password("storage=postgresql://me:s3c@ret@db/x trials=2") == "storage=postgresql://me:***@db/x trials=2"
    )
