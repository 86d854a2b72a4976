"""Lightning loggers that make one row of all that an epoch logs, for the run folder and W&B alike."""

from numbers import Real
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger, WandbLogger
from torch import Tensor

from nonlinlab.runs import Row
from nonlinlab.training.wandb_run import WandbRun

_FIRST_COLUMNS = ("epoch", "train/loss", "train", "val/loss", "val", "lr")


class RowLogger(Logger):
    """Collects the epoch's numbers. Of a key that is logged several times, it keeps the last."""

    name, version = "rows", None

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.row: Row = {}

    @property
    def save_dir(self) -> str:
        return str(self.folder)

    def log_metrics(self, metrics: dict[str, Any], step: int | None = None) -> None:
        for key, value in metrics.items():
            if _is_number(value):
                self.row[key] = value if type(value) is int else float(value)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """The folder has config.yaml."""

    def take(self, epoch: int) -> Row:
        row, self.row = self.row | {"epoch": epoch}, {}
        first = [key for part in _FIRST_COLUMNS for key in row if part in (key, key.partition("/")[0])]
        return {key: row[key] for key in first} | row


class WandbRowLogger(WandbLogger):
    """Lightning's logger on a run that is open already. Media go to it at once, and numbers with the epoch's row."""

    def __init__(self, run: WandbRun, folder: Path) -> None:
        super().__init__(experiment=run.run, save_dir=folder, project=run.settings.project)
        self.wandb_run = run

    def log_metrics(self, metrics: Any, step: int | None = None) -> None:
        if media := {key: value for key, value in metrics.items() if not _is_number(value)}:
            self.wandb_run.log(media, commit=False)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) or (isinstance(value, Tensor) and value.numel() == 1)
