"""Fitting and testing, each with what it adds to the summary."""

from dataclasses import replace
from functools import partial

from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import StochasticWeightAveraging

from nonlinlab.config import RunConfig
from nonlinlab.data.module import RunData
from nonlinlab.runs import Row, Summary
from nonlinlab.stability import curves
from nonlinlab.stability.layers import activation_shapes
from nonlinlab.stability.probe import Probe
from nonlinlab.training import signals
from nonlinlab.training.callbacks.assembled import RunCallbacks
from nonlinlab.training.callbacks.guards import Diverged
from nonlinlab.training.module import TaskModule
from nonlinlab.training.progress import Progress, limits_of, snapshot
from nonlinlab.training.record import Record


def fit(
    trainer: Trainer, module: TaskModule, data: RunData, config: RunConfig, callbacks: RunCallbacks, record: Record
) -> Summary:
    """Train to the end, or to a divergence or a signal. Whatever happens, the last whole epoch is saved."""
    recorder, limits = callbacks.recorder, limits_of(config)
    outcome: Summary = {"status": "finished"}
    unfinished: list[Row] = []
    try:
        if trainer.world_size == 1:  # ranks must leave together, so they look for signals while fitting
            signals.check()
        if recorder.progress.ended_under != limits:
            last = record.folder.last_path if recorder.progress.history else None
            trainer.fit(module, datamodule=data, ckpt_path=last, weights_only=True)
            recorder.progress = replace(_with_average(trainer, module, data, recorder.progress), ended_under=limits)
    except Diverged as error:
        outcome, unfinished = {"status": "diverged", "error": str(error)}, [error.row]
        record.add_row(recorder.progress.history + unfinished)
    except (signals.Interrupted, KeyboardInterrupt, SystemExit):  # Lightning turns the second into the third
        outcome = {"status": "interrupted", "signal": signals.received()}
    finally:
        record.save(recorder.progress)

    history = recorder.progress.history + unfinished
    if outcome["status"] != "interrupted":
        record.draw_curves(history, recorder.progress.best_epoch)
    pruned = {"pruned": True} if callbacks.pruning and callbacks.pruning.pruned else {}
    return outcome | pruned | _summary_of(recorder.progress, history, outcome["status"])


def test(
    trainer: Trainer,
    module: TaskModule,
    data: RunData,
    config: RunConfig,
    progress: Progress,
    probe: Probe,
    record: Record,
) -> Summary:
    """Score the kept weights. A diverged run has some too, from before that, so that comparisons can count it."""
    module.load_state_dict(progress.kept_weights)
    scores: Summary = {}
    if config.test:
        for of_loader in trainer.test(module, datamodule=data, verbose=False):
            scores |= of_loader
    if not trainer.is_global_zero:
        return {}
    if config.test:
        references = module.task.references(data.batches_of("train"), data.batches_of("test"))
        scores |= {f"reference/{name}": value for name, value in references.items()}
        copy_on_cpu = partial(probe.with_weights, module.model)  # only a task with a curve pays for it
        record.keep_curve(module.task.outputs[0].curve(copy_on_cpu, data.batches_of("test")))
    if config.stability.every:
        scores |= probe.to(trainer.strategy.root_device).measure(module.model.state_dict())
    record.keep_shapes(activation_shapes(module.model))
    return scores


def _with_average(trainer: Trainer, module: TaskModule, data: RunData, progress: Progress) -> Progress:
    """If it has come to its last epoch, Lightning's weight averaging has left its result in the module."""
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        if isinstance(callback, StochasticWeightAveraging):
            last_epoch = callback.swa_end + callback.pl_module_contains_batch_norm(module)
            if len(progress.history) - 1 == last_epoch:
                scores = trainer.validate(module, datamodule=data, verbose=False)
                return replace(progress, average=snapshot(module.state_dict()), average_scores=dict(*scores[:1]))
    return progress


def _summary_of(progress: Progress, history: list[Row], status: str) -> Summary:
    """`history` also has the row of an epoch that diverged."""
    kept = progress.kept_row
    summary: Summary = {
        "epochs": len(progress.history),
        "best_epoch": progress.best_epoch,
        "seconds": progress.seconds,
        **{key: value for key, value in kept.items() if key.startswith(("train/", "val/"))},
        **{f"final/{key}": row[key] for row in history[-1:] for key in ("train/loss", "val/loss") if key in row},
        **curves.summarise(history, kept),
    }
    if progress.average:
        summary["note"] = "The average of the weights is kept and scored, in place of the best epoch's."
    elif status == "finished" and progress.best_epoch is None:
        summary["note"] = "No validation gave a score, so the last weights are kept."
    return summary
