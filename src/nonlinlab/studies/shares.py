"""A job's share of a study's trials, and the folder through which the job and the command that sent it speak."""

import os
import secrets
import shutil
import signal
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import filelock

from nonlinlab.runs.folder import read_record, write_record
from nonlinlab.studies import slurm
from nonlinlab.studies.pool import ONE_THREAD, Pool
from nonlinlab.studies.trial import Result, Trial
from nonlinlab.training import signals

JOBS_FOLDER = ".submitit"  # in a study's folder
_WANTED, _LOCK, _SLURM_JOB = "wanted", ".lock", "slurm-"


class Share:
    """A job calls it. It trains only while its folder says that it is wanted, and leaves each summary there."""

    def __init__(self, study: Path, trials: Sequence[Trial]) -> None:
        self.path, self.trials = study / JOBS_FOLDER / "shares" / secrets.token_hex(6), list(trials)
        self.path.mkdir(parents=True)
        (self.path / _WANTED).touch()

    def __call__(self) -> None:
        import submitit

        environment = submitit.JobEnvironment()
        with filelock.FileLock(self.path / _LOCK), signals.deferred(), suppress(signals.Interrupted):
            if environment.cluster == "slurm":  # the command may have been killed before it could note this
                self.note_slurm_job(environment.job_id)
            if not (self.path / _WANTED).exists():
                return
            threading.Thread(target=self._stop_when_withdrawn, daemon=True).start()
            # SLURM's warning of the time limit would kill this job's children, so they inherit a block on it. It still
            # reaches submitit's handler here, through the thread above.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.Signals[f"SIG{environment.USR_SIG}"]])
            os.environ.update(ONE_THREAD)  # a worker imports submitit, and so NumPy, before it can set this
            self.take_results()  # of before a requeue
            with closing(Pool(1)) as pool:
                for trial, summary in pool.results(self.trials):
                    write_record(self.path / _result_name(trial), summary)

    def checkpoint(self) -> Any:
        """At the time limit or a pre-emption, submitit requeues this and exits. On that way out the trial saves."""
        import submitit

        return submitit.helpers.DelayedSubmission(self)

    def note_slurm_job(self, job: str) -> None:
        (self.path / f"{_SLURM_JOB}{job}").touch()

    def take_results(self) -> list[Result]:
        """The trials that have ended since the last call. The others stay in `trials`."""
        # Listing a folder asks an NFS server anew, where looking for one name may not.
        names, results = {path.name for path in self.path.iterdir()}, []
        while self.trials and (name := _result_name(self.trials[0])) in names:
            results.append((self.trials.pop(0), read_record(self.path / name)))
        return results

    def discard(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def _stop_when_withdrawn(self) -> None:
        while (self.path / _WANTED).exists():
            time.sleep(0.5)
        signal.raise_signal(signal.SIGTERM)


def withdraw_shares(study: Path) -> None:
    """Stop the study's jobs, whichever command sent them, and wait until their trials have saved."""
    shares = list(study.glob(f"{JOBS_FOLDER}/shares/*"))
    for share in shares:
        (share / _WANTED).unlink(missing_ok=True)
    # A lock alone would not do: some shared file systems keep locks within a node.
    slurm.cancel([note.name.removeprefix(_SLURM_JOB) for share in shares for note in share.glob(f"{_SLURM_JOB}*")])
    for share in shares:
        with filelock.FileLock(share / _LOCK):  # which its job holds until it has saved
            pass
        shutil.rmtree(share, ignore_errors=True)


def _result_name(trial: Trial) -> str:
    return f"{trial.path.name}.json"
