import pytest
import yaml
from helpers import ROOT

from nonlinlab.cli import main
from nonlinlab.config import Composer, validate
from nonlinlab.studies.comparison_plan import plan_comparison
from nonlinlab.studies.space import random_points
from nonlinlab.studies.sweep_plan import plan_sweep, without_password


@pytest.mark.parametrize("name", ["diag_paper", "synthetic", "cora", "tu_folds"])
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
    ],
)
def test_mistakes_are_named(tmp_path, refusal, words, message):
    assert message in refusal(*words.split(), f"output_dir={tmp_path / 'study'}")


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "conf/model").glob("*.yaml")))
def test_every_model_has_a_search_space_whose_points_compose(name):
    plan = plan_sweep(Composer(), [f"sweep={name}", "model.num_layers=2"], {})
    assert plan["config"]["choices"]["model"] == name and "model.num_layers" not in plan["space"]
    point = random_points(plan["space"], 1)[0]
    config = validate(Composer().compose([f"sweep={name}", *(f"{key}={value}" for key, value in point.items())]))
    assert config["optimizer"]["lr"] == point["optimizer.lr"]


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


def test_a_shared_setting_may_be_meant_for_one_variant():
    words = ["model=equivariant_mlp", "model.activation=tanh,threshold", "model.cutoff=2"]
    assert len(plan_comparison(Composer(), words, {})["entries"]) == 2


def test_a_storage_password_is_not_repeated():
    assert (
        without_password("storage=postgresql://me:s3c@ret@db/x trials=2") == "storage=postgresql://me:***@db/x trials=2"
    )
