"""The trial runner: warm worker processes, each on its own core or GPU."""

import gc
import multiprocessing
import os
import traceback
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import rich.console
import rich.progress

from nonlinlab.config import Config
from nonlinlab.config.validation import require_whole_number
from nonlinlab.errors import UserError
from nonlinlab.runs import RunFolder, Summary
from nonlinlab.runs.status import failure
from nonlinlab.studies.same_data import SameData
from nonlinlab.training import devices, launch, signals

_ATTEMPTS = 3  # a trial that kills its worker this often has failed
_SECONDS_TO_SAVE = 30


@dataclass(frozen=True)
class Trial:
    config: Config
    path: Path
    pruner: launch.Pruner | None = None

    def outcome(self) -> Summary | None:
        """Its summary, if the folder shows that nothing is left to do."""
        summary = RunFolder(self.path).summary()
        ended = summary.get("status") in ("finished", "diverged")
        return summary if ended and not (self.config["test"] and summary["tuning"]) else None


class Runner:
    """Use it in a `with` block. Workers start when first needed, and are replaced when they die."""

    def __init__(self, trainer: Config, workers: int | None) -> None:
        if trainer["devices"] != 1 or trainer["num_nodes"] != 1:
            raise UserError(
                "A study gives each trial one device, and uses all devices by itself. Drop the DDP trainer."
            )
        if workers is not None:
            require_whole_number("workers", workers, 1)
        gpus = devices.visible_gpus() if trainer["accelerator"] != "cpu" else []
        count = workers or len(gpus) or devices.core_count()
        self.same_data = SameData()
        # One thread each, unless a trial's config asks for more: then results do not depend on the worker count.
        self.workers = [
            _Worker({"OMP_NUM_THREADS": "1"} | ({"CUDA_VISIBLE_DEVICES": gpus[i % len(gpus)]} if gpus else {}))
            for i in range(count)
        ]

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *exception: object) -> None:
        for worker in self.workers:
            worker.ask_to_stop()
        for worker in self.workers:
            worker.join()

    def run(self, trials: Iterable[Trial], total: int, label: str) -> Iterator[tuple[Trial, Summary]]:
        """Each trial with its summary, as they end. The next is drawn only when a worker is free.

        A trial whose config or data is wrong comes back as failed, with `refused` set.
        """
        columns = (*rich.progress.Progress.get_default_columns(), rich.progress.MofNCompleteColumn())
        with rich.progress.Progress(*columns, console=rich.console.Console(stderr=True), refresh_per_second=2) as bar:
            line = bar.add_task(label, total=total)
            for trial, summary in self._results(iter(trials)):
                self.same_data.check(trial.config, summary, trial.path)
                bar.advance(line)
                yield trial, summary

    def _results(self, trials: Iterator[Trial]) -> Iterator[tuple[Trial, Summary]]:
        retries: deque[Trial] = deque()
        deaths: Counter[Path] = Counter()
        while True:
            signals.check()
            for worker in self.workers:
                while worker.trial is None and (trial := retries.popleft() if retries else next(trials, None)):
                    if summary := trial.outcome():
                        yield trial, summary
                    else:
                        worker.start(trial)
            busy = {worker.connection: worker for worker in self.workers if worker.trial}
            if not busy:
                return
            for connection in wait(list(busy), timeout=0.2):
                signals.check()
                trial, summary = busy[connection].collect()  # type: ignore[index]
                if summary is not None:
                    yield trial, summary
                    continue
                deaths[trial.path] += 1
                if deaths[trial.path] < _ATTEMPTS:
                    retries.append(trial)
                else:
                    yield trial, _failure(trial, RuntimeError(f"Its worker died {_ATTEMPTS} times."))


class _Worker:
    connection: Connection

    def __init__(self, environment: dict[str, str]) -> None:
        self.environment = environment
        self.process: Any = None
        self.trial: Trial | None = None

    def start(self, trial: Trial) -> None:
        if self.process is None or not self.process.is_alive():
            context = multiprocessing.get_context("spawn")
            self.connection, far_end = context.Pipe()
            self.process = context.Process(target=_serve, args=(far_end, self.environment))
            self.process.start()
            far_end.close()
        self.trial = trial
        with suppress(OSError):  # if it has just died, `collect` will say so
            self.connection.send(trial)

    def collect(self) -> tuple[Trial, Summary | None]:
        """The summary is None if the worker died, or was told to stop."""
        trial, self.trial = self.trial, None
        assert trial is not None
        try:
            return trial, self.connection.recv()
        except (EOFError, OSError):
            self.join()
            return trial, None

    def ask_to_stop(self) -> None:
        if self.process is not None:
            self.connection.close()
            if self.trial:
                self.process.terminate()

    def join(self) -> None:
        if self.process is not None:
            self.process.join(_SECONDS_TO_SAVE)
            self.process.kill()
            self.process = None


def _serve(connection: Connection, environment: dict[str, str]) -> None:
    signals.die_with_parent()
    signals.install()
    os.environ.update(environment)
    with suppress(EOFError, OSError):
        while not signals.received():
            summary = _attempt(connection.recv())
            if summary["status"] != "interrupted":
                connection.send(summary)
            # A trainer is full of cycles. What outlives the first trial is the libraries, which need no search.
            gc.collect()
            if not gc.get_freeze_count():
                gc.freeze()


def _attempt(trial: Trial) -> Summary:
    folder = RunFolder(trial.path)
    try:
        summary = launch.train(trial.config, folder, folder.config_path.exists(), quiet=True, pruner=trial.pruner)
    except UserError as error:
        return launch.identify(trial.config) | failure(error)
    except Exception as error:
        traceback.print_exc()
        return _failure(trial, error)
    assert summary is not None
    return summary


def _failure(trial: Trial, error: Exception) -> Summary:
    folder = RunFolder(trial.path)
    launch.record_failure(folder, trial.config, error)
    return folder.summary()
