"""One process's part in one run: fit, and on rank 0 keep the record."""

import json
import time
from collections.abc import Callable
from dataclasses import replace

import torch

from nonlinlab.config import Config
from nonlinlab.inference.answers import answers
from nonlinlab.reports.curves import draw_run_curves
from nonlinlab.runs import Row, RunFolder, Summary
from nonlinlab.runs.files import write_atomically
from nonlinlab.runs.status import exit_code, failure, run_title, what_was_read
from nonlinlab.stability import curves
from nonlinlab.stability.layers import activation_shapes
from nonlinlab.stability.probe import Probe
from nonlinlab.training import signals
from nonlinlab.training.checkpoints import Checkpoints, Progress, limits_of
from nonlinlab.training.epochs import Diverged, Epochs
from nonlinlab.training.module import Learner
from nonlinlab.training.preparation import Prepared
from nonlinlab.training.progress_bar import ProgressBar
from nonlinlab.training.tracking import Tracker
from nonlinlab.training.trainer import count_time, skip_to


class Run:
    def __init__(
        self, config: Config, folder: RunFolder, rank: int, quiet: bool, pruner: Callable[[list[Row]], bool] | None
    ) -> None:
        self.parts = parts = Prepared(config, folder)
        self.config, self.folder, self.rank, self.quiet = parts.config, folder, rank, quiet
        self.progress = parts.restore()
        self.checkpoints = Checkpoints(folder, self.config, parts.spec, parts.described.fingerprint, parts.seen)
        self.pruner, self.pruned = pruner, False
        self.bar = ProgressBar(
            config["trainer"]["max_epochs"], quiet or rank > 0 or config["trainer"].get("enable_progress_bar") is False
        )
        # Under DDP a rank learns its device only once fitting begins.
        self.device = parts.trainer.strategy.root_device if parts.trainer.world_size == 1 else torch.device("cpu")
        probed = parts.collate(parts.split.val[: config["stability"]["probe_size"]])
        self.probe = Probe(parts.model, probed.to(self.device), parts.spec)

    def execute(self, identity: Summary) -> None:
        if self.rank > 0:
            self._fit()
            return
        identity = identity | self.parts.facts()
        if not self.quiet:
            print(what_was_read(identity), flush=True)
        self._open(identity)
        summary: Summary = {"status": "failed"}
        try:
            summary = self._fit_and_score()
        except Exception as error:
            summary = failure(error)
            raise
        finally:
            self.tracker.finish(identity | summary, exit_code(summary), self.folder.best_path)
            self.folder.write_summary(identity | summary)  # last: it tells a study that nothing is left to do

    def _open(self, identity: Summary) -> None:
        """Bring the folder and W&B to the state of the last checkpoint."""
        config = self.config
        labels = {"id": identity["run_id"], "name": run_title(config), "group": config["group"], "job_type": "train"}
        self.tracker = Tracker(config["logger"], self.folder.path, self.quiet, config=config, **labels)
        self.folder.write_summary(identity)
        self.folder.write_config(config)
        self.folder.write_metrics(self.progress.history)
        self._save()
        for row in self.progress.history:  # a killed offline run has lost its history
            self.tracker.log(row)

    def _fit_and_score(self) -> Summary:
        outcome: Summary = {"status": "finished"}
        unfinished: list[Row] = []
        try:
            self._fit()
        except Diverged as error:
            outcome, unfinished = {"status": "diverged", "error": str(error)}, [error.row]
            self._record(self.progress.history + unfinished)
        except (signals.Interrupted, KeyboardInterrupt, SystemExit):  # Lightning turns the second into the third
            outcome = {"status": "interrupted", "signal": signals.received()}
        finally:
            self._save()

        history, best = self.progress.history + unfinished, self.progress.best_row
        summary = outcome | {
            "epochs": len(self.progress.history),
            "best_epoch": self.progress.best_epoch,
            "seconds": _seconds(history),
            **{key: value for key, value in best.items() if key.startswith(("train/", "val/"))},
            **{f"final/{key}": row[key] for row in history[-1:] for key in ("train/loss", "val/loss") if key in row},
            **curves.summarise(history, best),
        }
        if outcome["status"] == "finished" and self.progress.best_epoch is None:
            summary["note"] = "No validation ran, so the last weights are kept."
        if outcome["status"] != "interrupted":
            summary |= {"pruned": True} if self.pruned else self._score_best()
            write_atomically(self.folder.curves_path, draw_run_curves(history, self.progress.best_epoch))
        return summary

    def _fit(self) -> None:
        parts, trainer = self.parts, self.parts.trainer
        if trainer.world_size == 1:  # ranks must leave together, so they look for signals while fitting
            signals.check()
        limits = limits_of(self.config)
        if self.progress.ended_under == limits or self.progress.is_out_of_patience(self.config["patience"]):
            return
        if self.progress.ended_under is None:
            count_time(trainer, _seconds(self.progress.history))
        train = parts.training_batches(self.rank)
        learner = Learner(parts.model, parts.task, train, parts.optimizer)
        epochs = Epochs(self.config, learner, self.progress, self.probe, self._on_epoch, self.bar.advance_to)
        trainer.callbacks.append(epochs)  # type: ignore[attr-defined]
        skip_to(trainer, len(self.progress.history), self.progress.steps)
        with self.bar.shown():
            trainer.fit(learner, train, parts.scoring_batches(parts.split.val, self.rank, trainer.world_size))
        self.progress = replace(self.progress, ended_under=limits)

    def _on_epoch(self, progress: Progress) -> bool:
        self.progress = progress
        if self.rank > 0:
            return False
        self._record(progress.history)
        if time.monotonic() - self.saved_at >= self.config["checkpoint_seconds"]:
            self._save()
        self.pruned = self.pruner is not None and self.pruner(progress.history)
        return self.pruned

    def _record(self, history: list[Row]) -> None:
        self.folder.append_metrics(history)
        self.tracker.log(history[-1])
        self.bar.describe(history[-1])

    def _save(self) -> None:
        self.checkpoints.save(self.progress)
        self.saved_at = time.monotonic()

    def _score_best(self) -> Summary:
        """A diverged run is scored too, with its best weights before that, so that comparisons can count it."""
        parts, progress, model = self.parts, self.progress, self.probe.model
        weights = progress.kept_weights
        scores = self.probe.measure(weights) if self.config["stability"]["every"] else {}
        model.load_state_dict(weights)
        if shapes := activation_shapes(model):
            write_atomically(self.folder.shapes_path, json.dumps(shapes))
        if self.config["test"]:
            train, test = parts.scoring_batches(parts.split.train), parts.scoring_batches(parts.split.test)
            scores |= {f"test/{k}": v for k, v in parts.task.score(answers(model, test, self.device)).items()}
            scores |= {f"reference/{k}": v for k, v in parts.task.references(train, test).items()}
            if 0 < len(unseen := parts.split.test[~parts.described.repeated]) < len(parts.split.test):
                results = answers(model, parts.scoring_batches(unseen), self.device)
                scores |= {f"unseen/{k}": v for k, v in parts.task.score(results).items()}
        return scores


def _seconds(history: list[Row]) -> float:
    return sum(row.get("time/epoch_seconds", 0.0) for row in history)
