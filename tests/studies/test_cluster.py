import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
from helpers import ROOT, finish, start
from scripted_trials import eventually, scripted, statuses

from nonlinlab.config import Composer
from nonlinlab.errors import UserError
from nonlinlab.studies.cluster import Cluster
from nonlinlab.studies.launcher import chosen_launcher, jobs_at_once
from nonlinlab.studies.shares import Share, withdraw_shares

LOCAL, SLURM = "hydra/launcher=submitit_local", "hydra/launcher=submitit_slurm"


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """One local job at a time."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=os.pathsep)
    with closing(Cluster(tmp_path, chosen_launcher(Composer(), [LOCAL]), 1)) as cluster:
        yield cluster


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Puts a shell script in the place of one of SLURM's commands."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)

    def write(name, script=""):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return write


def test_a_job_trains_its_share_past_a_failure_and_a_workers_death(tmp_path, cluster):
    assert statuses(cluster, scripted(tmp_path, "fail", "die,finish", "finish")) == ["failed", "finished", "finished"]
    assert len(cluster.local_jobs) == 1


def test_lost_jobs_fail_only_a_trial_that_they_get_no_further(tmp_path, cluster):
    trials = scripted(tmp_path, "lose job", "advance and lose job,lose job,lose job,finish")
    assert statuses(cluster, trials) == ["failed", "finished"]
    assert [len(trial.attempts()) for trial in trials] == [3, 4]


def test_jobs_that_cannot_start_stop_the_study(tmp_path, cluster, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.environ["PYTHONPATH"].partition(os.pathsep)[2])
    with pytest.raises(UserError, match="3 jobs ended before they began"):
        statuses(cluster, scripted(tmp_path, "finish", "finish"))


def test_at_the_time_limit_a_trial_saves_and_its_job_is_requeued(tmp_path, cluster):
    failing, long = trials = scripted(tmp_path, "fail", "wait,finish")
    with ThreadPoolExecutor() as thread:
        outcome = thread.submit(statuses, cluster, trials)
        eventually(long.attempts)
        job = psutil.Process(long.attempts()[0]).parent()
        for process in (*job.children(), job):
            process.send_signal(signal.SIGUSR2)
    assert outcome.result() == ["failed", "finished"] and (long.path / "saved").exists()
    assert len(cluster.local_jobs) == len(failing.attempts()) == 1
    assert "Traceback" not in cluster.local_jobs[0].stderr()


def test_the_jobs_of_a_killed_command_save_and_stop_before_another_goes_on(tmp_path, cluster):
    running, next_in_line, queued = scripted(tmp_path, "wait", "finish", "finish")
    first, late = Share(tmp_path, [running, next_in_line]), Share(tmp_path, [queued])
    cluster.local_jobs.append(cluster.executor.submit(first))
    eventually(running.attempts)
    withdraw_shares(tmp_path)
    assert (running.path / "saved").exists() and not psutil.pid_exists(running.attempts()[0])
    cluster.local_jobs.append(cluster.executor.submit(late))
    cluster.close()
    assert next_in_line.attempts() == queued.attempts() == []


def test_slurm_jobs_are_cancelled_and_awaited(tmp_path, command):
    (tmp_path / "queue").write_text("7_0\n8\n")
    command("squeue", f"cat {tmp_path}/queue")
    command("scancel", f'echo "$@" > {tmp_path}/cancelled; (sleep 0.3; echo 8 > {tmp_path}/queue) &')
    for job in ("7_0", "7_1"):
        Share(tmp_path, []).note_slurm_job(job)
    withdraw_shares(tmp_path)
    assert (tmp_path / "cancelled").read_text() == "--quiet 7_0\n" and (tmp_path / "queue").read_text() == "8\n"


def test_a_comparison_is_one_array_with_the_launchers_settings(tmp_path, command, refusal, monkeypatch):
    command("srun")
    command("sbatch", f'cat "$1" > {tmp_path}/script; env > {tmp_path}/env; echo "invalid partition" >&2; exit 1')
    monkeypatch.setenv("SBATCH_ACCOUNT", "lab")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    words = ["compare", "models=[gcn,gin]", "seeds=600", SLURM, "hydra.launcher.partition=gpu", "workers=20"]
    words += ["hydra.launcher.timeout_min=30", "+hydra.launcher.additional_parameters.nice=5"]
    for _ in range(2):  # the corrected command may use the folder
        assert "invalid partition" in refusal(*words, f"output_dir={tmp_path / 'study'}")
    flags = {line.removeprefix("#SBATCH --") for line in (tmp_path / "script").read_text().splitlines()}
    assert {"array=0-19%20", "partition=gpu", "time=30", "nice=5"} <= flags
    names = {line.partition("=")[0] for line in (tmp_path / "env").read_text().splitlines()}
    assert "SBATCH_ACCOUNT" in names and "SLURM_MEM_PER_CPU" not in names


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("hydra.sweep.dir=elsewhere", "hydra.sweep.dir has no effect"),
        ("hydra/sweeper=basic", "hydra/sweeper has no effect"),
        ("hydra.launcher.partition=gpu", "set hydra/launcher=submitit_slurm"),
        ("+hydra.launcher.partition=gpu", "set hydra/launcher=submitit_slurm"),
        ("hydra/launcher=slurm", "submitit_slurm"),
        (f"{SLURM} hydra.launcher.partitoin=gpu", "partitoin"),
        (f"{SLURM} hydra.launcher.timeout_min=long", "'long'"),
        (f"{SLURM} hydra.launcher.timeout_min=2", "stop as they start"),
        (f"{SLURM} hydra.launcher.gpus_per_node=4", "one device"),
        (f"{LOCAL} hydra.launcher.mem_gb=4", "mem_gb has no effect"),
        (f"{LOCAL} +hydra.launcher.partition=gpu", "partition"),
        (f"variants.other={LOCAL}", "cannot differ between runs"),
    ],
)
def test_no_setting_for_hydra_is_ignored(tmp_path, refusal, words, message):
    assert message in refusal("compare", "models=[gcn]", *words.split(), f"output_dir={tmp_path}")


@pytest.mark.parametrize(
    ("status", "code", "requeued"), [("interrupted", 143, True), ("finished", 0, False), ("diverged", 3, False)]
)
def test_the_batch_script_requeues_only_a_run_that_its_time_limit_stopped(tmp_path, command, status, code, requeued):
    (tmp_path / "summary.json").write_text(f'{{"status": "{status}"}}')
    time_limit = "sleep 0.1; kill -USR1 $PPID; until [ -f told ]; do sleep 0.05; done"
    command("srun", f'echo "$@" > started; {time_limit}; sleep 0.1; exit {code}')
    command("scancel", "touch told")
    command("scontrol", "touch requeued")
    job = {f"SLURM_{name}": "2" for name in ("JOB_ID", "JOB_NUM_NODES", "NTASKS_PER_NODE", "CPUS_PER_TASK")}
    script = ["bash", ROOT / "scripts/slurm.sbatch", "trainer=ddp_cpu", "output_dir=."]
    assert subprocess.run(script, cwd=tmp_path, env=os.environ | job, timeout=30).returncode == code
    assert (tmp_path / "requeued").exists() == requeued
    words = (tmp_path / "started").read_text().split()
    assert {"--kill-on-bad-exit", "trainer=ddp_cpu", "trainer.devices=2", "output_dir=."} <= set(words)


def test_the_missing_extra_is_named(tmp_path):
    (tmp_path / "hydra_plugins").mkdir()
    (tmp_path / "hydra_plugins/__init__.py").touch()  # hides the installed plug-ins
    process = start("sweep", "sweep=gcn", SLURM, f"output_dir={tmp_path / 'study'}", PYTHONPATH=str(tmp_path))
    assert "pip install '.[slurm]'" in finish(process, 2)


def test_a_resumed_study_keeps_amends_or_replaces_its_launcher(tmp_path):
    (tmp_path / "hydra/launcher").mkdir(parents=True)
    (tmp_path / "hydra/launcher/ours.yaml").write_text("{defaults: [submitit_slurm], qos: low, array_parallelism: 3}")
    stored = chosen_launcher(Composer(overlay=tmp_path), ["hydra/launcher=ours"])
    assert stored["qos"] == "low" and jobs_at_once(stored, None) == 3
    assert chosen_launcher(Composer(), [], stored) == stored
    assert chosen_launcher(Composer(), ["hydra.launcher.timeout_min=9"], stored) == stored | {"timeout_min": 9}
    assert chosen_launcher(Composer(), ["hydra/launcher=basic"], stored) is None


@pytest.mark.parametrize("setting", [{"setup": ["module load cuda"]}, {"comment": "two\nlines"}])
def test_a_stored_launcher_runs_commands_only_if_trusted(setting):
    stored = chosen_launcher(Composer(), [SLURM]) | setting
    with pytest.raises(UserError, match="trust=true"):
        chosen_launcher(Composer(), [], stored)
    assert chosen_launcher(Composer(), [], stored, trust=True) == stored
