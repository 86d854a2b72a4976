"""Which callbacks a run has, and in what order."""

from collections.abc import Callable

from lightning.pytorch import Callback
from lightning.pytorch.callbacks import ProgressBar

from nonlinlab.config import RunConfig
from nonlinlab.runs import Row
from nonlinlab.stability.callbacks import ProbeStability, StepStability
from nonlinlab.stability.probe import Probe
from nonlinlab.training.callbacks.best_weights import KeepBestWeights
from nonlinlab.training.callbacks.chosen import chosen_callbacks
from nonlinlab.training.callbacks.guards import StopAtNonFinite, StopAtSignal
from nonlinlab.training.callbacks.progress import RecordProgress
from nonlinlab.training.callbacks.progress_bar import RunProgressBar
from nonlinlab.training.callbacks.resuming import ResumeBetweenEpochs
from nonlinlab.training.callbacks.seeding import SeedEpochs
from nonlinlab.training.callbacks.stopping import Patience, Pruning
from nonlinlab.training.loggers import RowLogger
from nonlinlab.training.module import TaskModule
from nonlinlab.training.progress import Progress
from nonlinlab.training.record import Record


class RunCallbacks:
    """`all` of them, and by name those that the run reads afterwards. The user's come after nonlinlab's own."""

    def __init__(
        self,
        config: RunConfig,
        progress: Progress,
        module: TaskModule,
        probe: Probe,
        record: Record,
        pruner: Callable[[list[Row]], bool] | None,
        quiet: bool,
    ) -> None:
        chosen = chosen_callbacks(config, module.scores["val"].by_name, record.folder)
        self.rows = RowLogger(record.folder.path)
        best, steps = KeepBestWeights(module.monitor, self.rows, progress, may_be_swapped=bool(chosen)), StepStability()
        self.recorder = RecordProgress(progress, self.rows, best, record)
        self.pruning = pruner and Pruning(pruner, self.recorder)
        has_own_bar = any(isinstance(callback, ProgressBar) for callback in chosen)
        callbacks = [
            self.recorder,
            bool(progress.history) and ResumeBetweenEpochs(progress),
            SeedEpochs(config.seed),
            steps,
            StopAtNonFinite(steps, self.rows),
            StopAtSignal(),
            best,
            config.stability.every and ProbeStability(probe, config.stability.every),
            config.patience and Patience(config.patience, best),
            self.pruning,
            config.trainer.enable_progress_bar and not (quiet or has_own_bar) and RunProgressBar(),
            *chosen,
        ]
        self.all = [callback for callback in callbacks if isinstance(callback, Callback)]
