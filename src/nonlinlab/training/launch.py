"""Start or resume a run: claim its folder, then work in this process or in one for each device."""

import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from nonlinlab.config import Composer, Config, RunConfig, amend, from_stored, require_trusted, validate
from nonlinlab.config.amendment import HORIZONS
from nonlinlab.config.ignored import refuse_unknown
from nonlinlab.config.plain import differences
from nonlinlab.errors import UserError
from nonlinlab.runs import Row, RunFolder, Summary
from nonlinlab.runs.files import exclusive
from nonlinlab.runs.status import failure
from nonlinlab.training import devices, ranks, signals
from nonlinlab.training.peers import Peers
from nonlinlab.training.wandb_run import under_sweep_agent

Pruner = Callable[[list[Row]], bool]

# None of these changes what the epochs already trained would have been; the data's fingerprint sees to its own.
_CHANGEABLE = (
    "trainer.max_epochs", "trainer.max_steps", "trainer.max_time", "trainer.accelerator", "trainer.devices",
    "trainer.num_nodes", "trainer.strategy", "patience", "checkpoint_seconds", "test", "threads", "logger.",
    "stability.", "choices.", "data.path", "data.test_path", "data.split", "data.resplit", "data.columns.",
    "data.ignore", "data.keep", "data.directed", "data.num_workers", "trainer.profiler",
)  # fmt: skip


def resumed_config(folder: RunFolder, overrides: Sequence[str], composer: Composer, trust: bool) -> RunConfig:
    """The stored config with those changes that a run can take on its way."""
    stored = from_stored(folder.config()).plain()
    if not trust:
        require_trusted(stored)
    config = validate(amend(stored, overrides, composer))
    changed = differences(stored, config.plain())
    refuse_unknown(config.plain(), changed)
    averages = "StochasticWeightAveraging" in str([stored["callbacks"], stored["trainer"]])
    length, schedule = stored["trainer"]["max_epochs"], stored["scheduler"]
    is_fixed = any(key in schedule for key in HORIZONS)
    is_longer = length < config.trainer.max_epochs
    if "restarts" in schedule and is_longer and changed.get("scheduler.total_iters") == changed["trainer.max_epochs"]:
        # The config still tells what happened: a new run of it begins a cycle at the same epoch.
        restarts, is_fixed = {"restarts": [*schedule["restarts"], length]}, False
        config = config.with_section("scheduler", config.scheduler.plain() | restarts)
        del changed["scheduler.total_iters"]
    if "trainer.max_epochs" in changed and (averages or is_fixed):
        what = "weight averaging" if averages else "scheduler"
        raise UserError(f"This run's {what} has a fixed horizon, so trainer.max_epochs cannot change.")
    for key, (old, new) in changed.items():
        if not key.startswith(_CHANGEABLE):
            what = "architecture" if key.startswith("model.") else "data" if key.startswith("data.") else "settings"
            raise UserError(f"A resumed run keeps its {what}: {key} was {old}, and would be {new}.")
    if "trainer.max_epochs" in changed:
        summary = folder.summary()
        stopped_early = summary.get("status") == "finished" and summary["epochs"] < stored["trainer"]["max_epochs"]
        if stopped_early and stored["patience"] and "patience" not in changed:
            raise UserError("This run ran out of patience. To extend it, also raise patience or set patience=null.")
    return config


def train(
    config: RunConfig, folder: RunFolder, resume: bool = False, quiet: bool = False, pruner: Pruner | None = None
) -> Summary | None:
    """Run a config to its end. Ranks other than 0 of an external launcher get no summary."""
    rank, peers = devices.external_rank(config.trainer), Peers(config.trainer)
    with signals.deferred(), peers.told_of_leaving():
        if rank:
            work(config, folder, {}, rank, quiet, meet_other_ranks=peers.meet)
            return None
        with _claimed(folder, resume):
            before = folder.summary() if resume else _begin(config, folder)
            if before.get("status") == "finished" and config.plain() == from_stored(folder.config()).plain():
                return before
            identity = identify(config.plain(), before.get("run_id"))
            try:
                count = devices.device_count(config.trainer)
                if rank is None and count > 1:
                    ranks.launch(work, count, config, folder, identity, quiet=quiet)
                else:
                    work(config, folder, identity, 0, quiet, pruner, peers.meet)
            except UserError:
                if not resume and not folder.metrics_path.exists():  # so that the corrected command can use the folder
                    folder.config_path.unlink()
                    folder.summary_path.unlink()
                raise
            except (Exception, KeyboardInterrupt, SystemExit) as error:  # Lightning turns the second into the third
                if not signals.received():
                    with suppress(OSError):  # the disk may be what failed
                        record_failure(folder, config.plain(), error)
                    raise
            summary = folder.summary()
            if signals.received() and summary["status"] not in ("finished", "diverged"):
                summary |= {"status": "interrupted", "signal": signals.received()}
                folder.write_summary(summary)
            return summary
    return None


def work(
    config: RunConfig,
    folder: RunFolder,
    identity: Summary,
    rank: int,
    quiet: bool,
    pruner: Pruner | None = None,
    meet_other_ranks: Callable[[], None] = lambda: None,
) -> None:
    import torch

    from nonlinlab.training.run import run
    from nonlinlab.training.trainer import without_lightnings_chatter

    with without_lightnings_chatter(), ExitStack() as cleanup:
        cleanup.callback(devices.use_threads, torch.get_num_threads(), 0)  # for the next job of a grid
        run(config, folder, identity, rank, quiet, pruner, meet_other_ranks)


def identify(config: Config, run_id: str | None = None) -> Summary:
    """The part of the summary that says which run this is. A sweep agent chooses the W&B id itself."""
    run_id = run_id or (os.environ.get("WANDB_RUN_ID") if under_sweep_agent() else None) or secrets.token_hex(6)
    return {
        "status": "running",
        "name": config["name"],
        "model": config["choices"]["model"],
        "dataset": config["dataset"],
        "seed": config["seed"],
        "fold": config["data"].get("fold", 0),
        "tuning": not config["test"],
        "run_id": run_id,
    }


def record_failure(folder: RunFolder, config: Config, error: BaseException) -> None:
    folder.path.mkdir(parents=True, exist_ok=True)
    if not folder.config_path.exists():
        folder.write_config(config)
    folder.write_summary(identify(config) | folder.summary() | failure(error))


def _begin(config: RunConfig, folder: RunFolder) -> Summary:
    """Write enough to resume from, before the seconds that importing torch takes."""
    if folder.holds_run():
        raise UserError(f"{folder.path} already holds a run. Choose another output_dir, or add resume={folder.path}.")
    summary = identify(config.plain())
    folder.write_config(config.plain())
    folder.write_summary(summary)
    return summary


@contextmanager
def _claimed(folder: RunFolder, resume: bool) -> Iterator[None]:
    """Hold the folder. If a new run is refused, whatever was made for it goes again."""
    created = [path for path in (folder.path, *folder.path.parents) if not path.exists()]
    was_held = False
    try:
        with exclusive(folder.path):
            was_held = True
            yield
    finally:
        if was_held and not resume and not folder.holds_run():
            with suppress(OSError):  # only now, since Windows does not remove a file that is held
                (folder.path / ".lock").unlink(missing_ok=True)
                for path in created:
                    path.rmdir()
