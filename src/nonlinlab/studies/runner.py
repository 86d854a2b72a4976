"""Runs a study's trials, on this machine or on a cluster, and shows their progress."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import rich.console
import rich.progress
import rich.text

from nonlinlab.config import Config
from nonlinlab.config.validation import require_whole_number
from nonlinlab.errors import UserError
from nonlinlab.files.shelf import status_of
from nonlinlab.studies.cluster import Cluster
from nonlinlab.studies.launcher import Launcher
from nonlinlab.studies.pool import Pool
from nonlinlab.studies.same_data import SameData
from nonlinlab.studies.shares import withdraw_shares
from nonlinlab.studies.trial import Result, Trial
from nonlinlab.training import devices


class Runner:
    """Use it in a `with` block, while holding the study's folder."""

    def __init__(self, folder: Path, trainer: Config, workers: int | None, launcher: Launcher | None) -> None:
        if trainer["devices"] != 1 or trainer["num_nodes"] != 1:
            raise UserError(
                "A study gives each trial one device, and uses all devices by itself. Drop the DDP trainer."
            )
        if workers is not None:
            require_whole_number("workers", workers, 1)
        self.folder, self.same_data = folder, SameData()
        self.workers: Pool | Cluster
        if launcher is not None:
            self.workers = Cluster(folder, launcher, workers)
        else:
            gpus = devices.visible_gpus() if trainer["accelerator"] != "cpu" else []
            self.workers = Pool(workers or len(gpus) or devices.core_count(), gpus)

    def __enter__(self) -> "Runner":
        withdraw_shares(self.folder)  # jobs outlive a command that is killed
        return self

    def __exit__(self, *exception: object) -> None:
        self.workers.close()

    def run(self, trials: Iterable[Trial], total: int, label: str) -> Iterator[Result]:
        """Each trial with its summary, as they end. From an iterator, the next is drawn only when a worker is free.

        A trial whose config or data is wrong comes back as failed, with `refused` set.
        """
        columns = (
            *rich.progress.Progress.get_default_columns(),
            rich.progress.MofNCompleteColumn(),
            _Reading(self.folder),
        )
        with rich.progress.Progress(*columns, console=rich.console.Console(stderr=True), refresh_per_second=2) as bar:
            line = bar.add_task(label, total=total)
            for trial, summary in self.workers.results(trials):
                self.same_data.check(trial.config, summary, trial.path)
                bar.advance(line)
                yield trial, summary


class _Reading(rich.progress.ProgressColumn):
    def __init__(self, study: Path) -> None:
        super().__init__()
        self.study = study

    def render(self, task: rich.progress.Task) -> rich.text.Text:
        return rich.text.Text(status_of(self.study))
