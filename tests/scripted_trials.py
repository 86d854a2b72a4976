"""Trials that follow a script in place of training, so that their workers start without torch."""

import multiprocessing
import os
import signal
import sys
import time

from nonlinlab.runs import RunFolder
from nonlinlab.studies.trial import Trial
from nonlinlab.training import signals


class Scripted(Trial):
    """Its n-th attempt does the n-th of its steps, or the last."""

    def attempts(self):
        """The process id of each."""
        return [int(pid) for pid in (self.path / "attempts").read_text().split()] if self.has_begun() else []

    def train(self):
        folder, steps = RunFolder(self.path), self.config["steps"]
        step = steps[min(len(self.attempts()), len(steps) - 1)]
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / "attempts").open("a") as file:
            print(os.getpid(), file=file)
        folder.write_config(self.config)
        if step == "fail":
            return self.fail(RuntimeError("CUDA error"))
        if step == "exit":
            sys.exit(1)
        if step == "advance and lose job":
            folder.write_metrics([{"epoch": epoch} for epoch in range(len(self.attempts()))])
        if step.endswith("lose job"):
            os.kill(os.getppid(), signal.SIGKILL)
        if step.endswith(("die", "lose job")):
            os.kill(os.getpid(), signal.SIGKILL)
        if step == "wait":
            deadline = time.monotonic() + 60
            while not signals.received() and time.monotonic() < deadline:
                time.sleep(0.01)
            time.sleep(0.2)
            (self.path / "saved").touch()
            return {"status": "interrupted"}
        facts = {"threads": os.environ["OMP_NUM_THREADS"], "gpu": os.environ.get("CUDA_VISIBLE_DEVICES")}
        folder.write_summary(facts | {"status": "finished", "daemon": multiprocessing.current_process().daemon})
        return folder.summary()


def scripted(study, *scripts):
    """A trial for each script, whose steps are separated by commas."""
    config = {"name": "n", "choices": {"model": "m"}, "dataset": "d", "seed": 0, "data": {"fold": 0}, "test": False}
    return [Scripted(config | {"steps": script.split(",")}, study / f"runs/{n}") for n, script in enumerate(scripts)]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def statuses(workers, trials):
    summaries = {trial.path: summary for trial, summary in workers.results(trials)}
    return [summaries[trial.path]["status"] for trial in trials]
