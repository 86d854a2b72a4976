"""One process's part in one run, from the data to the summary."""

import json
import platform
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import rich.console
import rich.progress
import torch

from nonlinlab.config import Config, instantiate
from nonlinlab.data.batching import Batches
from nonlinlab.data.limits import require_memory
from nonlinlab.errors import UserError
from nonlinlab.nn.sizing import count_parameters
from nonlinlab.reports.curves import draw_run_curves
from nonlinlab.runs import Row, RunFolder, Summary
from nonlinlab.runs.files import write_atomically
from nonlinlab.runs.status import exit_code, failure, run_title
from nonlinlab.stability import curves
from nonlinlab.stability.layers import activation_shapes
from nonlinlab.stability.probe import Probe
from nonlinlab.tasks import task_for
from nonlinlab.training import signals
from nonlinlab.training.assembly import (
    build_model,
    describe_data,
    read_data,
    require_fit,
    split_data,
    with_budgeted_width,
)
from nonlinlab.training.checkpoints import Checkpoints, Progress, progress_of, read_checkpoint, snapshot
from nonlinlab.training.devices import use_threads
from nonlinlab.training.epochs import Diverged, Epochs
from nonlinlab.training.inference import answers, inference_batches
from nonlinlab.training.module import Learner
from nonlinlab.training.tracking import Tracker
from nonlinlab.training.trainer import make_trainer, skip_to


class Run:
    """The constructor does all that can find a user's mistake, and writes nothing. Only rank 0 ever writes."""

    def __init__(self, config: Config, folder: RunFolder, identity: Summary, rank: int, quiet: bool) -> None:
        self.folder, self.rank, self.quiet = folder, rank, quiet or rank > 0
        self.trainer = make_trainer(config["trainer"])
        self.data = read_data(config["data"])
        if self.data.single_batch and self.trainer.world_size > 1:
            raise UserError("data=nodes is one graph, which trains on one device. Use trainer=cpu or trainer=gpu.")
        self.split = split_data(self.data, config["data"])
        self.spec = describe_data(self.data, self.split, config["data"])
        self.collate = self.data.encode(self.spec)
        self.task = task_for(self.spec)
        if config["monitor"].removeprefix("val/") not in self.task.scores:
            raise UserError(f"monitor must be one of {', '.join(f'val/{s}' for s in self.task.scores)} for this data.")

        self.config = config = with_budgeted_width(config, self.spec)
        torch.manual_seed(config["seed"])
        self.model = build_model(config, self.spec)
        self.batch_size = len(self.data) if self.data.single_batch else config["data"]["batch_size"]
        self._check_model_and_choose_threads()
        fingerprint = self.data.fingerprint(self.split)
        self.checkpoints = Checkpoints(folder, config, self.spec, fingerprint)
        self.progress = self._restore(fingerprint)
        self.identity = identity | {
            "parameters": count_parameters(self.model),
            "data/fingerprint": fingerprint,
            "data/generated": self.data.generated,
            **{f"data/{name}_size": len(part) for name, part in self.split._asdict().items()},
            "versions/python": platform.python_version(),
            **{f"versions/{name}": version(name) for name in ("nonlinlab", "torch", "lightning")},
        }

    def _check_model_and_choose_threads(self) -> None:
        batch, model = self.collate(self.split.train[: self.batch_size]), self.config["model"]
        hidden = model.get("hidden_channels", 0) * model.get("num_layers", 1)
        require_memory(32.0 * batch.x[..., 0].numel() * hidden, "A training step")
        use_threads(self.config["threads"], batch.x[..., 0].numel() * model.get("hidden_channels", 64))
        require_fit(self.model, batch)
        instantiate(self.config["scheduler"], "scheduler", self._optimizer(self.model.parameters()))
        self.model.train()

    def _optimizer(self, parameters: Any) -> torch.optim.Optimizer:
        # Lightning can neither unscale nor clip gradients for a fused optimiser, and complex weights have none.
        parameters = list(parameters)
        fused = "mixed" not in str(self.config["trainer"]["precision"]) and not any(map(torch.is_complex, parameters))
        return instantiate(self.config["optimizer"], "optimizer", parameters, fused=fused)

    def _restore(self, fingerprint: str) -> Progress:
        stored = read_checkpoint(self.folder.last_path) if self.folder.last_path.exists() else {}
        if (stored.get("fingerprint") or self.folder.summary().get("data/fingerprint", fingerprint)) != fingerprint:
            raise UserError("The data or its split has changed since this run began, so it cannot be resumed.")
        if not stored:
            weights = snapshot(self.model.state_dict())
            return Progress(weights, weights)
        if stored["config"]["model"] != self.config["model"]:
            raise UserError(f"The model in {self.folder.config_path} is not the architecture of the checkpoint.")
        self.model.load_state_dict(stored["state_dict"])
        return progress_of(stored)

    def execute(self, pruner: Callable[[list[Row]], bool] | None) -> None:
        self.pruner, self.pruned = pruner, False
        device = self.trainer.strategy.root_device if self.trainer.world_size == 1 else torch.device("cpu")
        probed = self.collate(self.split.val[: self.config["stability"]["probe_size"]])
        self.device, self.probe = device, Probe(self.model, probed.to(device), self.spec)
        self.probe.model.to(device)
        if self.rank > 0:
            self._fit()
            return
        self._open()
        summary: Summary = {"status": "failed"}
        try:
            summary = self._fit_and_score()
        except Exception as error:
            summary = failure(error)
            raise
        finally:
            summary = self.identity | summary
            try:
                self.tracker.finish(summary, exit_code(summary), self.folder.best_path)
            finally:  # last, because a finished summary tells a study that nothing is left to do
                self.folder.write_summary(summary)

    def _open(self) -> None:
        """Bring the folder and W&B to the state of the last checkpoint."""
        config = self.config
        self.tracker = Tracker(
            config["logger"],
            self.folder.path,
            self.quiet,
            id=self.identity["run_id"],
            name=run_title(config),
            group=config["group"],
            job_type="train",
            config=config,
        )
        self.folder.write_summary(self.identity | {"status": "running"})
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
            self.folder.append_metrics(self.progress.history + unfinished)
            self.tracker.log(error.row)
        except (signals.Interrupted, KeyboardInterrupt, SystemExit):  # Lightning turns the second into the third
            outcome = {"status": "interrupted", "signal": signals.received()}
        finally:
            self._save()

        history, best = self.progress.history + unfinished, self.progress.best_row
        summary = outcome | {
            "epochs": len(self.progress.history),
            "best_epoch": self.progress.best_epoch,
            "seconds": sum(row.get("time/epoch_seconds", 0.0) for row in history),
            **{key: value for key, value in best.items() if key.startswith(("train/", "val/"))},
            **{f"final/{key}": row[key] for row in history[-1:] for key in ("train/loss", "val/loss") if key in row},
            **curves.summarise(history, best),
        }
        if outcome["status"] != "interrupted":
            summary |= {"pruned": True} if self.pruned else self._score_best()
            write_atomically(self.folder.curves_path, draw_run_curves(history, self.progress.best_epoch))
        return summary

    def _fit(self) -> None:
        config, ranks = self.config, self.trainer.world_size
        signals.check()
        if self.progress.is_out_of_patience(config["patience"]):
            return
        train = Batches(self.collate, self.split.train, self.batch_size, config["seed"], self.rank, ranks)
        val = inference_batches(self.data, self.collate, self.split.val, self.batch_size, self.rank, ranks)
        learner = Learner(self.model, self.task, train, self._optimizer)
        self.bar = rich.progress.Progress(
            *rich.progress.Progress.get_default_columns(),
            rich.progress.TextColumn("{task.fields[scores]}"),
            console=rich.console.Console(stderr=True),
            refresh_per_second=4,
            disable=self.quiet,
        )
        self.line = self.bar.add_task("Training", total=self.trainer.max_epochs, scores="")
        on_step = lambda epochs: self.bar.update(self.line, completed=epochs)  # noqa: E731
        epochs = Epochs(config, learner, self.progress, self.probe, self._on_epoch, on_step)
        self.trainer.callbacks.append(epochs)  # type: ignore[attr-defined]
        skip_to(self.trainer, len(self.progress.history), self.progress.steps)
        if not self.quiet:
            self.bar.start()
        try:
            self.trainer.fit(learner, train, val)
        finally:
            if not self.quiet:
                self.bar.stop()

    def _on_epoch(self, progress: Progress) -> bool:
        self.progress, row = progress, progress.history[-1]
        if self.rank > 0:
            return False
        self.folder.append_metrics(progress.history)
        self.tracker.log(row)
        shown = "  ".join(f"{key} {row[key]:.4g}" for key in ("train/loss", "val/loss") if key in row)
        self.bar.update(self.line, description=f"Epoch {len(progress.history)}", scores=shown)
        if time.monotonic() - self.saved_at >= self.config["checkpoint_seconds"]:
            self._save()
        self.pruned = self.pruner is not None and self.pruner(progress.history)
        return self.pruned

    def _save(self) -> None:
        self.checkpoints.save(self.progress)
        self.saved_at = time.monotonic()

    def _score_best(self) -> Summary:
        """A diverged run is scored too, with its best weights before that, so that comparisons can count it."""
        progress, model = self.progress, self.probe.model
        scores: Summary = {}
        weights = progress.state_dict if progress.best_epoch is None else progress.best_state_dict
        if self.config["stability"]["every"]:
            scores |= self.probe.measure(weights)
        model.load_state_dict(weights)
        if shapes := activation_shapes(model):
            write_atomically(self.folder.shapes_path, json.dumps(shapes))
        if self.config["test"]:
            train, test = (
                inference_batches(self.data, self.collate, part, self.batch_size) for part in self.split[::2]
            )
            scores |= {f"test/{k}": v for k, v in self.task.score(answers(model, test, self.device)).items()}
            scores |= {f"reference/{k}": v for k, v in self.task.references(train, test).items()}
        return scores
