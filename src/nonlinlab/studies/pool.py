"""Trials on this machine: warm worker processes, each on its own core or GPU."""

import gc
import multiprocessing
import os
import traceback
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import ExitStack
from multiprocessing import connection
from pathlib import Path

from nonlinlab.runs import Summary
from nonlinlab.studies.trial import ATTEMPTS, Result, Trial
from nonlinlab.training import signals

# Unless a trial's config asks for more. Then results do not depend on the number of workers.
ONE_THREAD = {"OMP_NUM_THREADS": "1"}
_SECONDS_TO_SAVE = 30


class Pool:
    """Workers start when first needed, and are replaced when they die or a trial fails in them."""

    def __init__(self, count: int, gpus: Sequence[str] = ()) -> None:
        self.workers = [
            _Worker(ONE_THREAD | ({"CUDA_VISIBLE_DEVICES": gpus[i % len(gpus)]} if gpus else {})) for i in range(count)
        ]

    def results(self, trials: Iterable[Trial]) -> Iterator[Result]:
        """Each trial with its summary, as they end. The next is drawn only when a worker is free."""
        fresh, idle = iter(trials), deque(self.workers)
        retries: deque[Trial] = deque()
        running: dict[Future[Summary], tuple[_Worker, Trial]] = {}
        deaths: Counter[Path] = Counter()
        while True:
            signals.check()
            while idle and (trial := retries.popleft() if retries else next(fresh, None)):
                if summary := trial.outcome():
                    yield trial, summary
                else:
                    worker = idle.popleft()
                    running[worker.submit(trial)] = worker, trial
            if not running:
                return
            for future in wait(running, timeout=0.2, return_when=FIRST_COMPLETED).done:
                signals.check()
                worker, trial = running.pop(future)
                idle.appendleft(worker)
                summary = _summary_of(future)
                if summary is None or summary["status"] not in ("finished", "diverged"):
                    worker.retire()  # a CUDA error sticks to its process, and so does a signal
                if summary is not None and summary["status"] != "interrupted":
                    yield trial, summary
                    continue
                deaths[trial.path] += 1
                if deaths[trial.path] < ATTEMPTS:
                    retries.append(trial)
                else:
                    yield trial, trial.fail(RuntimeError(f"Its worker died {ATTEMPTS} times."))

    def close(self) -> None:
        """Running trials save first."""
        with ExitStack() as retirements:  # each happens even if a second Ctrl-C cuts another short
            for worker in self.workers:
                worker.ask_to_stop()
                retirements.callback(worker.retire)


class _Worker:
    """An executor of one process: when a process dies, its executor fails the work of all that it has."""

    def __init__(self, environment: dict[str, str]) -> None:
        self.environment = environment
        self.executor: ProcessPoolExecutor | None = None
        self.processes: set[multiprocessing.process.BaseProcess] = set()

    def submit(self, trial: Trial) -> Future[Summary]:
        if self.executor is not None:
            try:
                return self.executor.submit(_train, trial)
            except BrokenExecutor:  # it died while idle
                self.retire()
        others = set(multiprocessing.active_children())
        self.executor = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare, (self.environment,))
        future = self.executor.submit(_train, trial)
        self.processes = set(multiprocessing.active_children()) - others  # `terminate_workers` cannot wait for them
        return future

    def ask_to_stop(self) -> None:
        if self.executor is not None:
            self.executor.shutdown(wait=False, cancel_futures=True)
            self.executor = None
            for process in self.processes:
                process.terminate()

    def retire(self) -> None:
        self.ask_to_stop()
        while self.processes:
            process = self.processes.pop()
            try:
                connection.wait([process.sentinel], _SECONDS_TO_SAVE)
            finally:
                process.kill()
                process.join()


def _summary_of(future: Future[Summary]) -> Summary | None:
    """None if the worker died, or the trial tried to end it, as with `sys.exit`."""
    if (error := future.exception()) is None:
        return future.result()
    if not isinstance(error, BrokenExecutor):
        traceback.print_exception(error)
    return None


def _prepare(environment: dict[str, str]) -> None:
    signals.die_with_parent()
    signals.install()
    os.environ.update(environment)


def _train(trial: Trial) -> Summary:
    summary = trial.train()
    # A trainer is full of cycles. What outlives the first trial is the libraries, which need no search.
    gc.collect()
    if not gc.get_freeze_count():
        gc.freeze()
    return summary
