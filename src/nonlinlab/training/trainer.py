"""A Lightning Trainer that leaves logging, checkpoints and sampling to nonlinlab."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import Timer
from lightning.pytorch.plugins.environments import LightningEnvironment, SLURMEnvironment, TorchElasticEnvironment
from lightning.pytorch.strategies import DDPStrategy

from nonlinlab.config import Config
from nonlinlab.config.instantiation import resolve
from nonlinlab.errors import UserError
from nonlinlab.training import devices


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Without its advertisements, and its advice on data loaders that we do not use."""
    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"lightning\.")
        warnings.filterwarnings("ignore", message=".*LeafSpec")
        yield


def make_trainer(section: Config) -> Trainer:
    options = resolve(section, "trainer")
    options.pop("enable_progress_bar", None)
    options["accelerator"] = "cuda" if devices.uses_gpu(section) else "cpu"
    if options["precision"] == "16-mixed" and options["accelerator"] == "cpu":
        raise UserError("trainer.precision=16-mixed needs a GPU. On the CPU, use bf16-mixed.")
    if str(options["precision"]).startswith("64"):  # the model is in float64 already, and casts its own input
        options["precision"] = "32-true"
    if options.pop("strategy", "auto") not in ("auto", "ddp"):
        raise UserError("trainer.strategy must be auto or ddp.")
    environment: Any = LightningEnvironment()
    if devices.external_rank(section) is not None:
        elastic = "TORCHELASTIC_RUN_ID" in os.environ
        environment = TorchElasticEnvironment() if elastic else SLURMEnvironment(auto_requeue=False)
    if devices.device_count(section) * section["num_nodes"] > 1:
        options["strategy"] = DDPStrategy(broadcast_buffers=False)
    try:
        return Trainer(
            **{"num_sanity_val_steps": 0, "enable_model_summary": False} | options,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            use_distributed_sampler=False,
            inference_mode=False,  # forces are gradients, in validation too
            plugins=[environment],
        )
    except Exception as error:  # Lightning raises several kinds for a wrong option
        raise UserError(f"trainer: {error}") from None


def count_time(trainer: Trainer, seconds: float) -> None:
    """Count the epochs before a stop against `max_time`."""
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        if isinstance(callback, Timer):
            callback.load_state_dict({"time_elapsed": {"train": seconds}})


def skip_to(trainer: Trainer, epochs: int, steps: int) -> None:
    """Set the counters of a resumed run, which `max_epochs` and `max_steps` are checked against."""
    loop = trainer.fit_loop
    counters: Any = loop.epoch_progress.current
    counters.ready = counters.started = counters.processed = counters.completed = epochs
    loop.epoch_loop.automatic_optimization.optim_progress.optimizer.step.total.completed = steps
