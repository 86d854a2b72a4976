"""What rank 0 writes: the run folder, and the same to W&B or another logger."""

import json
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from nonlinlab.config import RunConfig, instantiate
from nonlinlab.config.schema import Recipe, WandbConfig
from nonlinlab.errors import UserError
from nonlinlab.reports.curves import draw_run_curves
from nonlinlab.runs import Row, RunFolder, Summary
from nonlinlab.runs.files import write_atomically
from nonlinlab.runs.status import exit_code, failure, run_title, what_was_read
from nonlinlab.training import signals
from nonlinlab.training.checkpoint_io import SafeCheckpointIO
from nonlinlab.training.loggers import WandbRowLogger
from nonlinlab.training.progress import Progress
from nonlinlab.training.wandb_run import WandbRun


class Record:
    """On other ranks it does nothing."""

    def __init__(self, config: RunConfig, folder: RunFolder, files: SafeCheckpointIO, quiet: bool) -> None:
        self.config, self.folder, self.files, self.quiet = config, folder, files, quiet
        self.loggers = [] if isinstance(config.logger, WandbConfig) else [_chosen_logger(config.logger, folder)]
        self.wandb: WandbRun | None = None

    @contextmanager
    def opened(self, identity: Summary, progress: Progress) -> Iterator[Summary]:
        """Gives the summary to fill in, which is written however the block ends."""
        versions = {f"versions/{name}": version(name) for name in ("nonlinlab", "torch", "lightning")}
        summary = identity | {"versions/python": platform.python_version()} | versions
        self._open(summary, progress)
        summary["status"] = "failed"
        try:
            yield summary
        except BaseException as error:
            # A signal to the whole process group also ends a loader's workers.
            summary |= {"status": "interrupted", "signal": signals.received()} if signals.received() else failure(error)
            raise
        finally:
            self._close(summary)

    @rank_zero_only
    def _open(self, summary: Summary, progress: Progress) -> None:
        """Bring the folder and W&B to the state of the last checkpoint."""
        config, logger = self.config.plain(), self.config.logger
        if not self.quiet:
            print(what_was_read(summary), flush=True)
        if isinstance(logger, WandbConfig):
            labels = {"id": summary["run_id"], "name": run_title(config), "group": self.config.group}
            self.wandb = WandbRun(logger, self.folder.path, self.quiet, config=config, job_type="train", **labels)
            self.loggers += [WandbRowLogger(self.wandb, self.folder.path)] if self.wandb.run else []
            for row in progress.history:  # a killed offline run has lost its history
                self.wandb.log_row(row)
        else:
            self.loggers[0].log_hyperparams(config)
        self.folder.write_summary(summary)
        self.folder.write_config(config)
        self.folder.write_metrics(progress.history)
        self.save(progress)

    @rank_zero_only
    def add_row(self, history: list[Row]) -> None:
        """The last of `history`."""
        self.folder.append_metrics(history)
        if self.wandb:
            self.wandb.log_row(history[-1])

    @rank_zero_only
    def save_if_due(self, progress: Progress) -> None:
        if time.monotonic() - self.saved_at >= self.config.checkpoint_seconds:
            self.save(progress)

    @rank_zero_only
    def save(self, progress: Progress) -> None:
        # last.ckpt holds the best weights too, so a kill between the two writes loses nothing.
        if progress.history:
            self.files.save_checkpoint(progress.last_checkpoint(), self.folder.last_path)
            self.files.save_checkpoint(progress.best_checkpoint(), self.folder.best_path)
        else:
            self.folder.best_path.unlink(missing_ok=True)
        self.saved_at = time.monotonic()

    @rank_zero_only
    def draw_curves(self, history: list[Row], best_epoch: int | None) -> None:
        write_atomically(self.folder.curves_path, draw_run_curves(history, best_epoch))

    def keep_shapes(self, shapes: list[dict[str, Any]]) -> None:
        if shapes:
            write_atomically(self.folder.shapes_path, json.dumps(shapes))

    def keep_curve(self, curve: dict[str, Any] | None) -> None:
        if curve:
            write_atomically(self.folder.curve_path, json.dumps(curve))

    @rank_zero_only
    def _close(self, summary: Summary) -> None:
        if self.wandb:
            self.wandb.finish(summary, exit_code(summary), self.folder.best_path)
        self.folder.write_summary(summary)  # last: it tells a study that nothing is left to do


def _chosen_logger(recipe: Recipe, folder: RunFolder) -> Logger:
    try:
        logger = instantiate(recipe.plain(), "logger", save_dir=str(folder.path))
    except UserError as error:
        if "tensorboardX" in str(error):
            raise UserError("logger=tensorboard needs the extra: pip install '.[tensorboard]'.") from None
        raise
    if not isinstance(logger, Logger):
        raise UserError(f"logger._target_ must give a Lightning logger, not a {type(logger).__name__}.")
    return logger
