"""A Lightning Trainer from the config's section."""

import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint, ProgressBar
from lightning.pytorch.plugins.environments import LightningEnvironment, SLURMEnvironment, TorchElasticEnvironment
from lightning.pytorch.profilers import PassThroughProfiler
from lightning.pytorch.strategies import DDPStrategy

from nonlinlab.config import instantiate
from nonlinlab.config.schema import TrainerConfig
from nonlinlab.errors import UserError
from nonlinlab.training import devices

_DEFAULTS = {
    "num_sanity_val_steps": 0,  # the model has been tried on a batch already
    "enable_model_summary": False,
    "log_every_n_steps": 1,  # or an epoch of a few steps would miss what a callback logs in them
    "enable_autolog_hparams": False,
}
_BANNERS = re.compile(
    r"(GPU|TPU|HPU) available|💡 Tip|`Trainer.fit` stopped|Restor(ing|ed) |Using (bfloat16|16bit) "
    r"|Initializing distributed|-+\ndistributed_backend"
)
_BANNERS_COME_FROM = ("pytorch.utilities.rank_zero", "fabric.utilities.rank_zero", "fabric.utilities.distributed")
_ADVICE_THAT_DOES_NOT_APPLY = (
    r"The '\w+' does not have many workers",  # a batch is gathered faster than a worker could send it
    r"GPU available but not used",  # the config asked for the CPU
    r"The `srun` command is available",  # one process needs none, and nonlinlab starts several itself
    r"It is recommended to use `self.log\('(train|val|test|unseen)/",  # torchmetrics has summed over the ranks
    r"Using `DistributedSampler` with the dataloaders",  # no loader is padded for scoring
    r"You're resuming from a checkpoint that ended before the epoch ended",  # it starts the next epoch
    r"Checkpoint directory .*lightning exists and is not empty",  # it is the resumed run's own
    r"Detected call of `lr_scheduler.step\(\)` before",  # float16's loss scaling may rightly skip a whole epoch
    r".*LeafSpec",  # a deprecation in torch that Lightning itself runs into
)


@contextmanager
def without_lightnings_chatter() -> Iterator[None]:
    """Every other message and warning of Lightning's is shown."""
    for name in _BANNERS_COME_FROM:
        logging.getLogger(f"lightning.{name}").addFilter(_is_news)
    with warnings.catch_warnings():
        for message in _ADVICE_THAT_DOES_NOT_APPLY:
            warnings.filterwarnings("ignore", message)
        yield


def _is_news(record: logging.LogRecord) -> bool:
    return not _BANNERS.match(record.getMessage())


class _NoProfiler(PassThroughProfiler):
    """Lightning's own opens a generator around each hook of each callback: a twentieth of a small step."""

    _nothing = nullcontext()

    def profile(self, action_name: str) -> Any:
        return self._nothing


def make_trainer(
    config: TrainerConfig, callbacks: Sequence[Callback] = (), plugins: Sequence[Any] = (), shard: bool = False
) -> Trainer:
    """With `shard`, Lightning gives each rank its part of a training loader."""
    on_gpu = devices.uses_gpu(config)
    if config.precision == "16-mixed" and not on_gpu:
        raise UserError("trainer.precision=16-mixed needs a GPU. On the CPU, use bf16-mixed.")
    # nonlinlab's own layers need no such switch, but PyG's sum in an order that varies.
    defaults = _DEFAULTS | {"profiler": _NoProfiler()} | ({"deterministic": "warn"} if on_gpu else {})
    decided = {
        "accelerator": "cuda" if on_gpu else "cpu",
        "strategy": DDPStrategy(broadcast_buffers=False) if devices.world_size(config) > 1 else "auto",
        # A model in float64 has been built so, and casts its own input.
        "precision": "32-true" if config.is_double else config.precision,
        "callbacks": list(callbacks),
        "plugins": [_environment(config), *plugins],
        "logger": False,  # they are opened once nothing can refuse the run any more
        "enable_checkpointing": any(isinstance(callback, Checkpoint) for callback in callbacks),
        "enable_progress_bar": any(isinstance(callback, ProgressBar) for callback in callbacks),
        "use_distributed_sampler": shard,
        "inference_mode": False,  # forces are gradients, in validation too
    }
    try:
        return instantiate({"_target_": "lightning.pytorch.Trainer"} | defaults | config.plain() | decided, "trainer")
    except UserError:
        raise
    except Exception as error:  # Lightning raises several kinds for a wrong option
        raise UserError(f"trainer: {error}") from None


def _environment(config: TrainerConfig) -> Any:
    if devices.external_rank(config) is None:
        return LightningEnvironment()
    return TorchElasticEnvironment() if TorchElasticEnvironment.detect() else SLURMEnvironment(auto_requeue=False)
