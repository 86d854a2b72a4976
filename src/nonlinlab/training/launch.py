"""Start or resume a run: claim its folder, then work in this process or in one for each device."""

import os
import secrets
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from nonlinlab.config import Composer, Config, amend, require_trusted, validate
from nonlinlab.config.amendment import HORIZONS, with_current_keys
from nonlinlab.config.ignored import refuse_unknown
from nonlinlab.config.plain import differences
from nonlinlab.errors import UserError
from nonlinlab.runs import Row, RunFolder, Summary
from nonlinlab.runs.files import exclusive
from nonlinlab.runs.status import failure
from nonlinlab.training import devices, ranks, signals
from nonlinlab.training.tracking import under_sweep_agent

Pruner = Callable[[list[Row]], bool]

# None of these changes what the epochs already trained would have been; the data's fingerprint sees to its own.
_CHANGEABLE = (
    "trainer.max_epochs", "trainer.max_steps", "trainer.max_time", "trainer.accelerator", "trainer.devices",
    "trainer.num_nodes", "trainer.strategy", "patience", "checkpoint_seconds", "test", "threads", "logger.",
    "stability.", "choices.", "data.path", "data.test_path", "data.split", "data.resplit", "data.columns.",
    "data.ignore", "data.keep", "data.directed",
)  # fmt: skip


def resumed_config(folder: RunFolder, overrides: Sequence[str], composer: Composer, trust: bool) -> Config:
    """The stored config with those changes that a run can take on its way."""
    stored = folder.config()
    if not trust:
        require_trusted(stored)
    current = stored | {"data": with_current_keys(stored["data"])}
    config = validate(amend(current, overrides, composer))
    changed = differences(current, config)
    refuse_unknown(config, changed)
    if "trainer.max_epochs" in changed and any(key in config["scheduler"] for key in HORIZONS):
        raise UserError("This run's scheduler has a fixed horizon, so trainer.max_epochs cannot change.")
    for key, (old, new) in changed.items():
        if not key.startswith(_CHANGEABLE):
            what = "architecture" if key.startswith("model.") else "data" if key.startswith("data.") else "settings"
            raise UserError(f"A resumed run keeps its {what}: {key} was {old}, and would be {new}.")
    if "trainer.max_epochs" in changed:
        summary = folder.summary()
        stopped_early = summary.get("status") == "finished" and summary["epochs"] < stored["trainer"]["max_epochs"]
        if stopped_early and stored["patience"] and "patience" not in changed:
            raise UserError("This run ran out of patience. To extend it, also raise patience or set patience=null.")
    return config if changed else stored


def train(
    config: Config, folder: RunFolder, resume: bool = False, quiet: bool = False, pruner: Pruner | None = None
) -> Summary | None:
    """Run a validated config to its end. Ranks other than 0 of an external launcher get no summary."""
    rank = devices.external_rank(config["trainer"])
    with signals.deferred():
        if rank:
            work(config, folder, {}, rank, quiet)
            return None
        created = [path for path in (folder.path, *folder.path.parents) if not path.exists()]
        with exclusive(folder.path):
            before = folder.summary() if resume else _begin(config, folder)
            if before.get("status") == "finished" and config == folder.config():
                return before
            identity = identify(config, before.get("run_id"))
            try:
                count = devices.device_count(config["trainer"])
                if rank is None and count > 1:
                    ranks.launch(work, count, config, folder, identity, quiet=quiet)
                else:
                    work(config, folder, identity, 0, quiet, pruner)
            except UserError:
                if not resume:
                    _erase(folder, created)
                raise
            except (Exception, KeyboardInterrupt) as error:
                if not signals.received():
                    with suppress(OSError):  # the disk may be what failed
                        record_failure(folder, config, error)
                    raise
            summary = folder.summary()
            if signals.received() and summary["status"] not in ("finished", "diverged"):
                summary |= {"status": "interrupted", "signal": signals.received()}
                folder.write_summary(summary)
            return summary


def work(
    config: Config, folder: RunFolder, identity: Summary, rank: int, quiet: bool, pruner: Pruner | None = None
) -> None:
    import torch

    from nonlinlab.training.epochs import Diverged
    from nonlinlab.training.run import Run
    from nonlinlab.training.trainer import quiet_lightning

    # Rank 0 records these two outcomes; the others have only to stop.
    with quiet_lightning(), suppress(Diverged, signals.Interrupted), ExitStack() as cleanup:
        cleanup.callback(devices.use_threads, torch.get_num_threads(), 0)  # for the next job of a grid
        Run(config, folder, rank, quiet, pruner).execute(identity)


def identify(config: Config, run_id: str | None = None) -> Summary:
    """The part of the summary that says which run this is. A sweep agent chooses the W&B id itself."""
    run_id = run_id or (os.environ.get("WANDB_RUN_ID") if under_sweep_agent() else None) or secrets.token_hex(6)
    return {
        "status": "running",
        "name": config["name"],
        "model": config["choices"]["model"],
        "dataset": config["dataset"],
        "seed": config["seed"],
        "fold": config["data"]["fold"],
        "tuning": not config["test"],
        "run_id": run_id,
    }


def record_failure(folder: RunFolder, config: Config, error: BaseException) -> None:
    folder.path.mkdir(parents=True, exist_ok=True)
    if not folder.config_path.exists():
        folder.write_config(config)
    folder.write_summary(identify(config) | folder.summary() | failure(error))


def _begin(config: Config, folder: RunFolder) -> Summary:
    """Write enough to resume from, before the seconds that importing torch takes."""
    if folder.holds_run():
        raise UserError(f"{folder.path} already holds a run. Choose another output_dir, or add resume={folder.path}.")
    summary = identify(config)
    folder.write_config(config)
    folder.write_summary(summary)
    return summary


def _erase(folder: RunFolder, created: list[Path]) -> None:
    """A refused run leaves nothing behind, so that the corrected command can use the same folder."""
    for file in (folder.config_path, folder.summary_path, folder.path / ".lock"):
        file.unlink(missing_ok=True)
    for path in created:
        with suppress(OSError):
            path.rmdir()
