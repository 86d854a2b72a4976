"""All that a run needs before its first step. Whatever a user can get wrong is found here, and nothing is written."""

import platform
from collections.abc import Iterable
from importlib.metadata import version

import numpy as np
import torch
from torch import nn

from nonlinlab.config import Config, instantiate
from nonlinlab.data import Spec
from nonlinlab.data.batching import Batches
from nonlinlab.data.limits import require_memory
from nonlinlab.errors import UserError
from nonlinlab.inference.answers import inference_batches
from nonlinlab.nn.sizing import count_parameters
from nonlinlab.runs import RunFolder, Summary
from nonlinlab.tasks import task_for
from nonlinlab.training import assembly
from nonlinlab.training.checkpoints import Progress, limits_of, progress_of, read_checkpoint, snapshot
from nonlinlab.training.described import Described
from nonlinlab.training.devices import use_threads
from nonlinlab.training.format1 import as_it_was_read
from nonlinlab.training.seen import Seen
from nonlinlab.training.trainer import make_trainer


class Prepared:
    def __init__(self, config: Config, folder: RunFolder) -> None:
        self.trainer, self.folder = make_trainer(config["trainer"]), folder
        self.stored = stored = read_checkpoint(folder.last_path) if folder.last_path.exists() else {}
        spec = Spec(**stored["spec"]) if stored else None
        if spec and stored["format_version"] == 1:
            config = config | {"data": as_it_was_read(config["data"], spec, stored["fingerprint"]) or config["data"]}
        self.described = described = Described(config["data"], spec)
        if (stored.get("fingerprint") or folder.summary().get("data/fingerprint")) not in (None, described.fingerprint):
            cause = ", or is no longer read as version 0.1.0 read it" * (stored.get("format_version") == 1)
            raise UserError(f"The data or its split has changed since this run began{cause}, so it cannot be resumed.")
        self.data, self.split, self.spec = described.data, described.split, described.spec
        if self.data.single_batch and self.trainer.world_size > 1:
            raise UserError("data=nodes is one graph, which trains on one device. Use trainer=cpu or trainer=gpu.")
        self.collate = self.data.encode(self.spec)
        self.seen = Seen(**stored["seen"]) if "seen" in stored else described.seen
        self.batch_size = len(self.data) if self.data.single_batch else config["data"]["batch_size"]
        self.task = task_for(self.spec)
        if config["monitor"].removeprefix("val/") not in self.task.scores:
            raise UserError(f"monitor must be one of {', '.join(f'val/{s}' for s in self.task.scores)} for this data.")

        self.config = config = assembly.with_budgeted_width(config, self.spec)
        torch.manual_seed(config["seed"])
        self.model = assembly.build_model(config, self.spec)
        batch = self.collate(self.split.train[: self.batch_size])
        layer_size = batch.x[..., 0].numel() * config["model"].get("hidden_channels", 64)
        require_memory(32.0 * layer_size * config["model"].get("num_layers", 1), "A training step")
        use_threads(config["threads"], layer_size)
        assembly.require_fit(self.model, batch)
        self.model.train()
        instantiate(config["scheduler"], "scheduler", self.optimizer(self.model.parameters()))

    def optimizer(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        # Lightning can neither unscale nor clip gradients for a fused optimiser, and complex weights have none.
        parameters = list(parameters)
        fused = "mixed" not in str(self.config["trainer"]["precision"]) and not any(map(torch.is_complex, parameters))
        return instantiate(self.config["optimizer"], "optimizer", parameters, fused=fused)

    def training_batches(self, rank: int) -> Batches:
        ranks = self.trainer.world_size
        return Batches(self.collate, self.split.train, self.batch_size, self.config["seed"], rank, ranks)

    def scoring_batches(self, indices: np.ndarray, rank: int = 0, ranks: int = 1) -> Batches:
        return inference_batches(self.data, self.collate, indices, self.batch_size, rank, ranks)

    def restore(self) -> Progress:
        """Bring the model to the folder's last checkpoint, if it has one."""
        stored, folder = self.stored, self.folder
        if not stored:
            weights = snapshot(self.model.state_dict())
            return Progress(weights, weights)
        if stored["config"]["model"] != self.config["model"]:
            raise UserError(f"The model in {folder.config_path} is not the architecture of the checkpoint.")
        if len(stored["history"]) > self.config["trainer"]["max_epochs"]:
            raise UserError(f"This run has {len(stored['history'])} epochs already; trainer.max_epochs cannot be less.")
        self.model.load_state_dict(stored["state_dict"])
        if (
            stored["format_version"] == 1
            and self.trainer.world_size == 1
            and folder.summary().get("status") == "finished"
        ):
            stored["ended_under"] = limits_of(stored["config"])
        return progress_of(stored)

    def facts(self) -> Summary:
        return {
            "parameters": count_parameters(self.model),
            **self.described.facts(),
            "versions/python": platform.python_version(),
            **{f"versions/{name}": version(name) for name in ("nonlinlab", "torch", "lightning")},
        }
