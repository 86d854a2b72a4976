import os
import shutil
import signal

import optuna
import pandas as pd
import pytest
from helpers import FEW, finish, molecule_tables, start, wait_until, write_tables
from plugins import sabotage

from nonlinlab.cli import main
from nonlinlab.config import Composer
from nonlinlab.errors import UserError
from nonlinlab.runs import RunFolder
from nonlinlab.runs.folder import read_record, write_record
from nonlinlab.studies.same_data import SameData
from nonlinlab.studies.sweep import Sweep
from nonlinlab.studies.sweep_plan import plan_sweep

SHORT = ["logger=none", "trainer.max_epochs=3", "trainer.accelerator=cpu"]


def folders(root, pattern="*"):
    return [RunFolder(path.parent) for path in sorted(root.glob(f"{pattern}/summary.json"))]


def ended(root):
    return [folder for folder in folders(root / "runs") if folder.summary()["status"] == "finished"]


def test_a_grid_goes_on_past_bad_jobs_with_a_wandb_run_for_each(tmp_path):
    words = ["model=gcn,mlp,linear", "optimizer.lr=1e30,0.01", "data=synthetic_graphs", "trainer.max_epochs=2", *FEW]
    finish(start("train", "-m", *words, f"output_dir={tmp_path}"), 2)
    runs = folders(tmp_path)
    assert [run.summary()["status"] for run in runs] == [
        "diverged",
        "finished",
        "failed",
        "failed",
        "diverged",
        "finished",
    ]
    assert runs[1].path.name == "1-gcn,optimizer.lr=0.01-seed0"
    assert len({path.name.rpartition("-")[2] for path in tmp_path.glob("*/wandb/offline-run-*")}) == 4
    assert {run.config()["group"] for run in runs} == {tmp_path.name}


def test_the_submitit_launcher_takes_the_same_grid(tmp_path):
    finish(
        start(
            "train",
            "-m",
            "hydra/launcher=submitit_local",
            "model=gcn",
            "seed=0,1",
            *SHORT,
            *FEW,
            f"output_dir={tmp_path}",
        )
    )
    assert [(run.summary()["seed"], run.summary()["status"]) for run in folders(tmp_path)] == [
        (0, "finished"),
        (1, "finished"),
    ]


def test_a_comparison_tunes_without_the_test_split_and_survives_a_workers_death(tmp_path):
    data, study = write_tables(tmp_path / "data", molecule_tables()), tmp_path / "study"
    words = ["models=[gcn]", "variants.broken=model=gin optimizer.weight_decay=1e38", "seeds=2", "folds=2"]
    words += ["candidates=['optimizer.lr=1e-9','optimizer.lr=0.01']", "data=graphs", f"data.path={data}"]
    words += ["trainer.max_epochs=3", sabotage("kill", once=tmp_path / "killed")]
    output = finish(start("compare", *words, f"output_dir={study}"))
    results = pd.read_csv(study / "results.csv")
    assert (tmp_path / "killed").exists() and list(results)[:4] == ["model", "seed", "fold", "status"]
    assert len(results) == 8 and results["test/accuracy"].notna().all()
    assert results.groupby("fold")["data/fingerprint"].nunique().tolist() == [1, 1]
    assert pd.read_csv(study / "table.csv", index_col="model")["diverged"].to_dict() == {"gcn": 0, "broken": 4}
    assert "4 diverged" in output and (study / "report.html").exists()
    assert len(list(study.glob("wandb/offline-run-*/files/media/**/*.json"))) > 2
    for fold in (0, 1):
        tried = [folder.summary() for folder in folders(study / "runs", f"0-gcn-fold{fold}-seed0*")]
        assert ["test/loss" in summary for summary in sorted(tried, key=lambda summary: summary["val/loss"])] == [
            True,
            False,
        ]


@pytest.mark.parametrize(
    "command", ["compare models=[gcn,linear] seeds=6", "sweep sweep=gcn trials=10 prune=false confirm_seeds=2"]
)
def test_a_killed_study_goes_on_without_repeating_or_losing_a_trial(tmp_path, command):
    process = start(*command.split(), *SHORT, *FEW, "workers=1", f"output_dir={tmp_path}")
    wait_until(lambda: len(ended(tmp_path)) >= 3, process)
    os.kill(process.pid, signal.SIGKILL)
    finish(process, -signal.SIGKILL)
    done = {folder.summary_path: folder.summary_path.stat().st_mtime_ns for folder in ended(tmp_path)}
    finish(start(command.split()[0], f"resume={tmp_path}", "workers=1"))
    assert len(done) < len(ended(tmp_path)) == len(folders(tmp_path / "runs")) == 12
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in done.items())


def results(study):
    return pd.read_csv(study / "results.csv").filter(regex="^(model|seed|status|val/|test/)")


def test_submitits_jobs_give_the_pools_comparison_though_the_command_is_killed(tmp_path):
    pool, jobs = tmp_path / "pool", tmp_path / "jobs"
    words = ["compare", "models=[gcn,linear]", "seeds=6", "workers=1", *SHORT, *FEW]
    process = start(*words, "hydra/launcher=submitit_local", f"output_dir={jobs}")
    with process:  # its job goes on, and holds its output open
        wait_until(lambda: ended(jobs), process)
        process.kill()
    assert main(["compare", f"resume={jobs}", "workers=1"]) == main([*words, f"output_dir={pool}"]) == 0
    assert len(list(jobs.glob(".submitit/*/*_submitted.pkl"))) == 2
    pd.testing.assert_frame_equal(results(jobs), results(pool), check_exact=True)


def test_a_search_goes_on_under_submitit_as_it_does_in_the_pool(tmp_path):
    pool, jobs = tmp_path / "pool", tmp_path / "jobs"
    words = [
        "sweep=gcn",
        "trials=5",
        "confirm_seeds=1",
        "workers=1",
        "space={optimizer.lr:{low:1e-4,high:0.01,log:true}}",
    ]
    assert main(["sweep", *words, *SHORT, *FEW, f"output_dir={pool}"]) == 0
    hopeless = {"space": {"optimizer.lr": {"low": 5.0, "high": 9.0, "log": True}}}
    write_record(pool / "study.json", read_record(pool / "study.json") | hopeless)
    shutil.copytree(pool, jobs)
    for study, launcher in ((pool, "basic"), (jobs, "submitit_local")):
        assert main(["sweep", f"resume={study}", "trials=6", "workers=1", f"hydra/launcher={launcher}"]) == 0
    assert (jobs / "trials.csv").read_text() == (pool / "trials.csv").read_text()
    assert pd.read_csv(jobs / "trials.csv")["status"].iloc[-1] == "pruned" and (jobs / ".submitit").exists()


def test_a_shared_study_takes_up_its_own_running_trials_wherever_its_folder_is(tmp_path):
    storage = f"sqlite:///{tmp_path / 'shared.db'}"
    plan = plan_sweep(Composer(), ["sweep=gcn", *FEW], {"trials": 2})
    for name in ("mine", "theirs"):
        next(Sweep(plan, tmp_path / name, Composer(), storage).trials())
    moved = (tmp_path / "mine").rename(tmp_path / "moved")
    assert [trial.path.name for trial in Sweep(plan, moved, Composer(), storage).trials()] == ["trial0"]


def test_two_machines_share_a_search_that_prunes_and_ends_with_a_runnable_config(tmp_path):
    storage = f"sqlite:///{tmp_path / 'shared.db'}"
    optuna.storages.RDBStorage(storage).engine.dispose()
    words = ["sweep", "sweep=gcn", f"storage={storage}", "trials=24", "confirm_seeds=1", "workers=1", *SHORT, *FEW]
    for process in [start(*words, "trainer.max_epochs=5", f"output_dir={tmp_path / name}") for name in "ab"]:
        finish(process)
    trials = folders(tmp_path, "?/runs/trial*")
    assert len({folder.path.name for folder in trials}) == len(trials) >= 24
    assert any(folder.summary().get("pruned") for folder in trials)
    assert not any(key.startswith("test/") for folder in trials for key in folder.summary())
    (confirmation,) = folders(tmp_path / "a/runs", "best*")
    assert confirmation.summary()["seed"] == 1 and "Importance" in (tmp_path / "a/report.html").read_text()
    assert main(["train", "-cp", str(tmp_path / "a"), "-cn", "best", "seed=1", f"output_dir={tmp_path / 'again'}"]) == 0
    assert RunFolder(tmp_path / "again").summary()["test/loss"] == confirmation.summary()["test/loss"]


@pytest.mark.parametrize("command", ["compare models=[gcn] seeds=1", "sweep sweep=gcn trials=1 confirm_seeds=1"])
def test_a_study_goes_on_only_with_the_same_data(tmp_path, refusal, command):
    tables, study = molecule_tables(), tmp_path / "why? 100%/study"
    words = [*command.split(), "data=graphs", f"data.path={write_tables(tmp_path / 'data', tables)}", *SHORT]
    words += ["workers=1", f"output_dir={study}"]
    assert main(words) == 0
    assert (study / "optuna.db").exists() == (words[0] == "sweep") and len(list(tmp_path.iterdir())) == 2
    write_tables(tmp_path / "data", tables, sep=";")
    assert main(words) == 0
    tables["graphs"].loc[0, "label"] = "toxic"
    write_tables(tmp_path / "data", tables)
    for again in (words, [words[0], f"resume={study}"]):
        assert "has changed since the run" in refusal(*again)


def test_data_that_changes_under_a_running_study_stops_it(tmp_path):
    config, watch = {"dataset": "d", "data": {"_target_": "nonlinlab.data.read_graphs", "fold": 0}}, SameData()
    watch.check(config, {"data/fingerprint": "a0", "data/contents": "a"}, tmp_path / "first")
    config["data"]["fold"] = 1
    with pytest.raises(UserError, match=r"changed between the runs .*first and .*second"):
        watch.check(config, {"data/fingerprint": "b1", "data/contents": "b"}, tmp_path / "second")


def test_a_shared_study_takes_no_trials_of_another_search(tmp_path, refusal):
    words = ["sweep", "sweep=gcn", f"storage=sqlite:///{tmp_path / 'shared.db'}", "trials=1", "confirm_seeds=1"]
    words += ["space={scheduler:{choices:[cosine]}}", "workers=1", *SHORT, *FEW]
    assert main([*words, f"output_dir={tmp_path / 'first'}"]) == 0
    assert RunFolder(tmp_path / "first/runs/trial0").config()["scheduler"]["T_max"] == 3
    for change, part in (("data.num_nodes=5", "data"), ("trainer.max_epochs=4", "settings")):
        assert f"differs in its {part}" in refusal(*words, change, f"output_dir={tmp_path / 'second'}")


def test_a_comparison_in_which_every_run_diverges_names_no_best_model(tmp_path, capsys):
    words = ["models=[gcn,gin]", "seeds=2", "optimizer.lr=1e30", "workers=1", *SHORT, *FEW]
    assert main(["compare", *words, f"output_dir={tmp_path}"]) == 3
    assert "No model is best: every one diverged." in capsys.readouterr().out
