"""One line for a whole run."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import rich.console
import rich.progress

from nonlinlab.runs import Row


class ProgressBar:
    def __init__(self, epochs: int, quiet: bool) -> None:
        self.quiet = quiet
        self.bar = rich.progress.Progress(
            *rich.progress.Progress.get_default_columns(),
            rich.progress.TextColumn("{task.fields[losses]}"),
            console=rich.console.Console(stderr=True),
            refresh_per_second=4,
        )
        self.line = self.bar.add_task("Training", total=epochs, losses="")

    @contextmanager
    def shown(self) -> Iterator[None]:
        with nullcontext() if self.quiet else self.bar:
            yield

    def advance_to(self, epochs: float) -> None:
        self.bar.update(self.line, completed=epochs)

    def describe(self, row: Row) -> None:
        losses = "  ".join(f"{key} {row[key]:.4g}" for key in ("train/loss", "val/loss") if key in row)
        self.bar.update(self.line, description=f"Epoch {row['epoch'] + 1}", losses=losses)
