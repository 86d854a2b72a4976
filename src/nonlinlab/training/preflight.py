"""Trying everything once, so that a mistake is a message before a run has written anything."""

import warnings

import torch

from nonlinlab.config import RunConfig
from nonlinlab.config.identity import LOSS
from nonlinlab.data import Batch
from nonlinlab.data.batch import MAIN
from nonlinlab.data.limits import require_memory
from nonlinlab.errors import UserError, listed
from nonlinlab.inference.assembly import require_fit
from nonlinlab.runs import higher_is_better
from nonlinlab.tasks import Scores, Task
from nonlinlab.training import devices
from nonlinlab.training.module import TaskModule
from nonlinlab.training.monitor import Monitor


def monitor_for(config: RunConfig, task: Task) -> Monitor:
    """A score of the task, or one that a callback logs, if its direction is stated."""
    if config.monitor is None:
        return Monitor(LOSS, higher_is_better=False, chooses=False)
    scores = Scores(task).by_name
    if config.monitor.removeprefix("val/") not in (*scores, *config.task.directions):
        raise UserError(
            f"monitor must be one of {', '.join(f'val/{name}' for name in scores)} for this data. "
            "For a score that a callback logs, add +task.directions.NAME=max or min."
        )
    return Monitor(config.monitor, higher_is_better(config.monitor, config.task.directions))


def try_a_step(module: TaskModule, batch: Batch, config: RunConfig) -> None:
    """The batch also tells how much memory, and how many threads, training needs."""
    rows = len(batch.inputs["neighbours"].i) if "neighbours" in batch.inputs else batch.x[..., 0].numel()
    layer_size = rows * config.model.hidden_channels
    device = torch.device("cuda" if devices.uses_gpu(config.trainer) and config.trainer.devices == 1 else "cpu")
    require_memory(32.0 * layer_size * config.model.num_layers, "A training step", device)
    devices.use_threads(config.threads, layer_size)
    predictions = require_fit(module.model, batch)
    module.train()
    for output in module.task.outputs:
        for holder, named in (("The model gives", predictions), ("A batch has", batch.targets)):
            if output.name not in named:
                raise UserError(f"{holder} {listed(named)}, but the task needs {output.name}.")
    unused = predictions.keys() - {output.name for output in module.task.outputs}
    if unused and "neighbours" not in batch.inputs:  # a force field gives every property, whichever it learns
        warnings.warn(f"No loss reaches the model's {listed(sorted(unused))}: task.outputs lacks it.", stacklevel=1)
    spec, shape = module.model.spec, list(predictions[MAIN].shape)
    wanted = [batch.size, spec.out_channels] if spec.target == "classes" else list(batch.y.shape)  # type: ignore[union-attr]
    if shape != wanted:  # a loss would broadcast it
        raise UserError(f"The model does not fit the data: it gives {shape} for a batch that needs {wanted}.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # one batch may lack a class
            module.task.score([(predictions, batch)])
    except (TypeError, ValueError, RuntimeError, IndexError) as error:
        raise UserError(f"task: a loss or metric must take {shape} and give one number. {error}") from None
    module.configure_optimizers()
