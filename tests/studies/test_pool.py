import os
import signal
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
from helpers import ROOT
from scripted_trials import eventually, scripted, statuses

from nonlinlab.studies.pool import Pool

PARENT = """
import sys
from contextlib import closing, suppress
from pathlib import Path
from scripted_trials import Scripted, scripted, signals
from nonlinlab.studies.runner import Pool
with signals.deferred(), suppress(signals.Interrupted), closing(Pool(2)) as pool:
    list(pool.results(scripted(Path(sys.argv[1]), "wait", "wait")))
sys.exit("torch" in sys.modules)
"""


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_workers_stay_warm_with_one_thread_and_one_gpu_each_and_may_have_children(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    trials = scripted(tmp_path, *["finish"] * 6)
    with closing(Pool(2, ["3", "5"])) as pool:
        summaries = [summary for batch in (trials[:3], trials[3:]) for _, summary in pool.results(batch)]
    assert {(s["threads"], s["gpu"], s["daemon"]) for s in summaries} == {("1", "3", False), ("1", "5", False)}
    workers = {pid for trial in trials for pid in trial.attempts()}
    assert len(workers) == 2 and all(map(is_gone, workers))


def test_a_trial_fails_at_its_third_death_and_costs_no_other_workers_trial(tmp_path):
    bystander, *trials = scripted(tmp_path, "wait", "die", "die,exit,finish")
    with closing(Pool(2)) as pool:
        results = pool.results([bystander, *trials])
        assert [next(results)[1].get("error") for _ in trials] == ["RuntimeError: Its worker died 3 times.", None]
        assert [len(trial.attempts()) for trial in (bystander, *trials)] == [1, 3, 3]
        assert not is_gone(bystander.attempts()[0])


def test_a_worker_whose_trial_failed_takes_no_other(tmp_path):
    first, failing, last = trials = scripted(tmp_path, "finish", "fail", "finish")
    with closing(Pool(1)) as pool:
        assert statuses(pool, trials) == ["finished", "failed", "finished"]
        assert first.attempts() == failing.attempts() != last.attempts() and is_gone(first.attempts()[0])


def test_a_worker_that_dies_while_idle_is_replaced(tmp_path):
    first, second = scripted(tmp_path, "finish", "finish")
    with closing(Pool(1)) as pool:
        statuses(pool, [first])
        os.kill(first.attempts()[0], signal.SIGKILL)
        eventually(lambda: not psutil.pid_exists(first.attempts()[0]))
        assert statuses(pool, [second]) == ["finished"]


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.kill, signal.SIGKILL)]
)
def test_workers_end_with_their_parent_and_save_unless_it_is_killed(tmp_path, send, number):
    trials = scripted(tmp_path, "wait", "wait")
    with subprocess.Popen([sys.executable, "-c", PARENT, tmp_path], cwd=ROOT / "tests", process_group=0) as parent:
        eventually(lambda: all(trial.attempts() for trial in trials))
        send(parent.pid, number)
    eventually(lambda: all(is_gone(trial.attempts()[0]) for trial in trials))
    killed = number == signal.SIGKILL
    assert parent.returncode == (-number if killed else 0)
    assert [(trial.path / "saved").exists() for trial in trials] == [not killed] * 2
