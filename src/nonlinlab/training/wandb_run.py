"""Weights & Biases, given the same keys and values as the run folder."""

import os
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nonlinlab.config.schema import WandbConfig
from nonlinlab.errors import UserError
from nonlinlab.runs import Row, Summary


def import_wandb() -> Any:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_SILENT", "true")
    import wandb

    return wandb


def is_logged_in() -> bool:
    """Without a prompt or a request."""
    wandb = import_wandb()
    try:
        return wandb.setup().settings.mode == "online" and wandb.login(prompt=False, verify=False)
    except wandb.Error:
        return False


def under_sweep_agent() -> bool:
    return "WANDB_SWEEP_ID" in os.environ


class WandbRun:
    """One W&B run, or nothing for `logger=none`."""

    def __init__(
        self, settings: WandbConfig, folder: Path, quiet: bool = False, nested: bool = False, **run_options: Any
    ) -> None:
        """`nested` says that the folder has runs inside it, which the line on syncing should cover."""
        self.settings, self.run = settings, None
        if not settings.enabled:
            return
        wandb = import_wandb()
        if wandb.setup().settings.mode == "disabled":
            return

        tags = settings.tags if isinstance(settings.tags, list) else [settings.tags]

        def start(mode: str) -> Any:
            return wandb.init(
                project=settings.project,
                entity=settings.entity,
                tags=[tag for tag in tags if tag is not None],
                dir=folder,
                mode=mode,
                resume="allow" if mode == "online" else None,
                reinit="create_new",
                settings=wandb.Settings(
                    init_timeout=settings.timeout,
                    finish_timeout=6 * settings.timeout,
                    finish_timeout_raises=True,
                    console="off",
                ),
                **run_options,
            )

        reason = "" if settings.mode == "offline" else " (not logged in)"
        if settings.mode != "offline" and is_logged_in():
            try:
                self.run = start("online")
            except wandb.Error as error:
                reason = f" ({str(error).splitlines()[0].split('. ')[0]})"
                wandb.teardown()  # or its service would keep the run's id
        elif settings.mode == "online":
            raise UserError("logger.mode=online needs a W&B login: run `wandb login`, and unset WANDB_MODE.")
        if self.run is None:
            self.run = start("offline")
            reason = "" if wandb.setup().settings.mode == "offline" else reason
            place = shlex.quote(str(folder))
            patterns = f"{place}/wandb/offline-run-*" + f" {place}/runs/*/wandb/offline-run-*" * nested
            note = f"W&B is offline{reason}. To upload: wandb sync {patterns}"
        else:
            note = f"W&B: {self.run.url}"
        if not quiet:
            print(note, file=sys.stderr)
        self.run.define_metric("*", step_metric="epoch")
        self.next_epoch = self.run.summary.get("epoch", -1) + 1 if self.run.resumed else 0

    def log_row(self, row: Row) -> None:
        # After a resume the server may hold this epoch already, with the same values.
        if self.run and row["epoch"] >= self.next_epoch:
            self.log(row, commit=True)

    def log(self, values: Mapping[str, Any], commit: bool) -> None:
        # W&B counts the steps itself: it would drop a row whose step a callback's own `log` had passed.
        if self.run:
            with self._expendable():
                self.run.log(dict(values), commit=commit)

    def log_media(self, make: Callable[[Any], dict[str, Any]]) -> None:
        """`make` is given the wandb module, and is not called when tracking is off."""
        if self.run:
            self.run.log(make(import_wandb()))

    def finish(self, summary: Summary, exit_code: int, checkpoint: Path | None = None) -> None:
        if self.run is None:
            return
        with self._expendable():
            self.run.summary.update(summary)
            if under_sweep_agent():  # whose search would take the extremum of a key's history for the run's value
                self.run.summary.update({f"run/{k}": v for k, v in summary.items() if k.startswith("stability/")})
            if self.settings.log_model and checkpoint and checkpoint.exists():
                self.run.log_artifact(checkpoint, name=f"model-{self.run.id}", type="model")
            record = shlex.quote(str(Path(self.run.dir).parent))
            try:
                self.run.finish(exit_code)
            except TimeoutError:
                print(f"W&B's upload stalled, and is incomplete. To finish it: wandb sync {record}", file=sys.stderr)

    @contextmanager
    def _expendable(self) -> Iterator[None]:
        """W&B's service is a process of its own, and its death must not cost the training."""
        try:
            yield
        except Exception as error:
            self.run = None
            print(f"W&B stopped working ({error!r}). The run folder has every value.", file=sys.stderr)
            with suppress(Exception):
                import_wandb().teardown()
