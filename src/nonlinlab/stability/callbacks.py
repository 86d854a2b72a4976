"""The callbacks that log the stability metrics."""

from collections.abc import Mapping
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from nonlinlab.stability.probe import Probe
from nonlinlab.stability.steps import StepMonitor


def log_values(trainer: Trainer, values: Mapping[str, float | Tensor]) -> None:
    """To the loggers, and tensors to the other callbacks too, as Lightning's `LearningRateMonitor` does it.

    `self.log` takes half a millisecond for each value, which would make a short epoch a third longer.
    """
    if tensors := {key: value for key, value in values.items() if isinstance(value, Tensor)}:
        trainer.callback_metrics.update(tensors)
    numbers = {key: value.item() if isinstance(value, Tensor) else value for key, value in values.items()}
    for logger in trainer.loggers:
        logger.log_metrics(numbers | {"epoch": trainer.current_epoch}, trainer.global_step)


class StepStability(Callback):
    """Logs each epoch's gradient norms, update ratio and non-finite steps."""

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.parameters = list(module.parameters())

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.steps = StepMonitor(self.parameters)

    def on_before_optimizer_step(self, trainer: Trainer, module: LightningModule, optimizer: Any) -> None:
        self.steps.before_step()

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, outputs: Any, *_: Any) -> None:
        self.steps.after_step(outputs["loss"])

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        log_values(trainer, self.steps.compute())


class ProbeStability(Callback):
    """Logs the probe's measurements of `module.model`, every so many epochs."""

    def __init__(self, probe: Probe, every: int) -> None:
        self.probe, self.every = probe, every
        self.before: dict[str, Tensor] | None = None

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        if trainer.is_global_zero and trainer.current_epoch % self.every == 0:
            self.before = {name: weight.clone() for name, weight in module.model.state_dict().items()}

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if self.before is not None:
            log_values(trainer, self.probe.to(module.device).measure(module.model.state_dict(), self.before))
            self.before = None
