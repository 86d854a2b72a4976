"""Trials as submitit's jobs. Those that are known at once go as one array, several to a job."""

import os
import signal
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

from nonlinlab.errors import UserError
from nonlinlab.runs import RunFolder
from nonlinlab.studies import slurm
from nonlinlab.studies.launcher import Launcher, executor_for, jobs_at_once
from nonlinlab.studies.shares import Share, withdraw_shares
from nonlinlab.studies.trial import ATTEMPTS, Result, Trial
from nonlinlab.training import signals

_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_BETWEEN_SQUEUES = 15
_USERS_VARIABLES = ("SLURM_CONF", "SBATCH_", "SUBMITIT_PREEMPT_SIGNAL")  # which submitit's `clean_env` drops too


class Cluster:
    def __init__(self, folder: Path, launcher: Launcher, workers: int | None) -> None:
        self.folder, self.is_slurm = folder, launcher["cluster"] == "slurm"
        self.count = jobs_at_once(launcher, workers)
        self.executor = executor_for(launcher, folder, self.count)
        self.running: dict[Share, Any] = {}
        self.local_jobs: list[Any] = []
        self.asked_at = time.monotonic()
        self.losses: Counter[Path] = Counter()
        self.epochs_at_loss: Counter[Path] = Counter()

    def results(self, trials: Iterable[Trial]) -> Iterator[Result]:
        """Each trial with its summary, as they end. From an iterator, the next is drawn only when a job is free."""
        fresh, all_at_once = iter(trials), isinstance(trials, Sequence)
        waiting: deque[Trial] = deque()
        while True:
            signals.check()
            free = self.count - len(self.running)
            while (all_at_once or len(waiting) < free) and (trial := next(fresh, None)):
                if summary := trial.outcome():
                    yield trial, summary
                else:
                    waiting.append(trial)
            if free and waiting:
                self._submit(list(waiting), min(free, len(waiting)))
                waiting.clear()
            if not self.running:
                return
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            ended = self._ended()  # first, so that a job's last result is not missed
            signals.check()
            for share, job in list(self.running.items()):
                yield from share.take_results()
                if share.trials and share in ended:
                    if failed := self._blame(share.trials[0], job):
                        yield failed
                    waiting.extend(share.trials[bool(failed) :])
                if not share.trials or share in ended:
                    del self.running[share]
                    share.discard()

    def close(self) -> None:
        """Running trials save first."""
        withdraw_shares(self.folder)
        while not all(job.done() for job in self.local_jobs):
            time.sleep(0.05)

    def _submit(self, trials: list[Trial], jobs: int) -> None:
        from submitit.core.utils import FailedJobError, FailedSubmissionError

        bounds = [len(trials) * number // jobs for number in range(jobs + 1)]
        shares = [Share(self.folder, trials[start:stop]) for start, stop in pairwise(bounds)]
        try:
            with _outside_any_job(), _deaf_to_ctrl_c():
                submitted = self.executor.submit_array(shares)
        except (FailedJobError, FailedSubmissionError) as error:
            raise UserError(f"SLURM did not take the jobs: {str(error).strip()}") from None
        for share, job in zip(shares, submitted, strict=True):
            self.running[share] = job
            if self.is_slurm:
                share.note_slurm_job(job.job_id)
            else:
                self.local_jobs.append(job)

    def _ended(self) -> set[Share]:
        if not self.is_slurm:
            return {share for share, job in self.running.items() if job.done()}
        if time.monotonic() - self.asked_at < _SECONDS_BETWEEN_SQUEUES:
            return set()
        self.asked_at = time.monotonic()
        queued = slurm.in_queue([job.job_id for job in self.running.values()])
        return {share for share, job in self.running.items() if job.job_id not in queued}

    def _blame(self, trial: Trial, job: Any) -> Result | None:
        """Count a lost job against the trial that it was at, unless that got further: a time limit is no fault."""
        epochs = len(RunFolder(trial.path).metrics())
        self.losses[trial.path] += epochs <= self.epochs_at_loss[trial.path]
        self.epochs_at_loss[trial.path] = max(epochs, self.epochs_at_loss[trial.path])
        if self.losses[trial.path] < ATTEMPTS:
            return None
        if not trial.has_begun():
            raise UserError(
                f"{ATTEMPTS} jobs ended before they began to train. The last one's log is in {job.paths.folder}."
            )
        return trial, trial.fail(RuntimeError(f"{ATTEMPTS} jobs ended and got it no further. See {job.paths.folder}."))


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """For the processes started inside: sbatch would leave its job unknown, and a local job not wait for a save."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@contextmanager
def _outside_any_job() -> Iterator[None]:
    """If this command is itself a job, its jobs would take its resources for theirs."""
    from submitit.helpers import clean_env

    users_own = {name: value for name, value in os.environ.items() if name.startswith(_USERS_VARIABLES)}
    with clean_env():
        os.environ.update(users_own)
        yield
