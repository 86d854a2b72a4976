"""One process's part in one run: build, fit and test."""

from collections.abc import Callable

import torch
from lightning.pytorch.utilities import rank_zero_only

from nonlinlab.config import RunConfig
from nonlinlab.inference.assembly import build_model, unused_features, with_budgeted_width
from nonlinlab.inference.checkpoint import header_of
from nonlinlab.nn.sizing import count_parameters
from nonlinlab.runs import Row, RunFolder, Summary
from nonlinlab.stability.probe import Probe
from nonlinlab.tasks import refuse_idle_settings, task_for
from nonlinlab.training import preflight
from nonlinlab.training.callbacks.assembled import RunCallbacks
from nonlinlab.training.checkpoint_io import SafeCheckpointIO
from nonlinlab.training.module import TaskModule
from nonlinlab.training.origins import Origin
from nonlinlab.training.record import Record
from nonlinlab.training.stages import fit, test
from nonlinlab.training.trainer import make_trainer


def run(
    config: RunConfig,
    folder: RunFolder,
    identity: Summary,
    rank: int,
    quiet: bool,
    pruner: Callable[[list[Row]], bool] | None,
    meet_other_ranks: Callable[[], None],
) -> None:
    rank_zero_only.rank = rank  # type: ignore[attr-defined]
    origin = Origin.of(config, folder)
    data = origin.data_module()
    spec = data.record.spec
    config = origin.config.with_section("model", with_budgeted_width(config.model, spec, config.parameter_budget))

    torch.manual_seed(config.seed)
    model = build_model(config.model, spec, config.trainer.is_double)
    refuse_idle_settings(spec, config.task)
    task = task_for(spec, config.task)
    task.outputs[0].fit(data.batches_of("train"))
    data.precompute_for(model)
    monitor = preflight.monitor_for(config, task)
    # Lightning can neither unscale nor clip gradients for a fused optimiser.
    module = TaskModule(model, task, config.optimizer, config.scheduler, monitor, may_fuse=not config.trainer.is_mixed)
    progress = origin.restore(module, config)
    preflight.try_a_step(module, data.first_batch("train"), config)

    probe = Probe(model, data.first_batch("val", config.stability.probe_size), spec)
    files = SafeCheckpointIO(header_of(config, data.record))
    record = Record(config, folder, files, quiet)
    callbacks = RunCallbacks(config, progress, module, probe, record, pruner, quiet or rank > 0)
    trainer = make_trainer(config.trainer, callbacks.all, [files], shard=not data.shards_itself)

    facts = identity | {"parameters": count_parameters(model)} | data.facts() | unused_features(model)
    with record.opened(facts, progress) as summary:
        trainer.loggers = [*record.loggers, callbacks.rows]
        meet_other_ranks()
        summary |= fit(trainer, module, data, config, callbacks, record)
        if summary["status"] != "interrupted" and not summary.get("pruned"):
            summary |= test(trainer, module, data, config, callbacks.recorder.progress, probe, record)
