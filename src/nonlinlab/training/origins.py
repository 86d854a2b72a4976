"""What a run starts from: its own last checkpoint, another run's best weights, or nothing."""

from dataclasses import dataclass, replace
from pathlib import Path

from nonlinlab.config import RunConfig, from_stored
from nonlinlab.config.plain import differences
from nonlinlab.data import Dataset
from nonlinlab.data.foreign_module import ForeignData
from nonlinlab.data.module import DataModule, RunData
from nonlinlab.data.reading import as_in_training, names_in, read_source
from nonlinlab.data.split_data import SplitData
from nonlinlab.errors import UserError
from nonlinlab.inference.checkpoint import Checkpoint, data_record, read_checkpoint
from nonlinlab.inference.format1 import as_it_was_read
from nonlinlab.inference.trained import Trained, load_trained, recalled
from nonlinlab.runs import RunFolder
from nonlinlab.training import devices
from nonlinlab.training.module import TaskModule
from nonlinlab.training.progress import Progress, limits_of, snapshot

_OF_TRAINING_ALONE = ("dropout", "augment", "regularisation", "damping")  # they give no weight another meaning
_AS_THE_PARENT = ("standardise", "edge_features", "graph_features", "scalars", "homogeneous", "positive")


@dataclass(frozen=True)
class Origin:
    config: RunConfig  # which reads the data as the weights expect it
    folder: RunFolder
    resumed: Checkpoint | None = None
    parent: Trained | None = None

    @classmethod
    def of(cls, config: RunConfig, folder: RunFolder) -> "Origin":
        section = config.data.plain()
        if folder.last_path.exists():
            resumed = read_checkpoint(folder.last_path)
            spec = data_record(resumed).spec
            if resumed["format_version"] == 1:
                section = as_it_was_read(section, spec, resumed["fingerprint"]) or section
            elif config.init_from:
                section = as_in_training(section, spec, with_left_out=True)
            return cls(config.with_section("data", section), folder, resumed=resumed)
        if config.init_from is None:
            return cls(config, folder)
        parent = recalled(load_trained(Path(config.init_from), trust=False, also=config.model.plain()), {}, trust=False)
        theirs = parent.config.data.plain()
        inherited = as_in_training(section, parent.spec, with_left_out=True)
        inherited = inherited | {key: theirs[key] for key in _AS_THE_PARENT if key in theirs and key in section}
        for key, (given, _) in differences(section, inherited).items():
            if given not in (theirs.get(key), [], None, "auto"):
                raise UserError(f"init_from reads data as its run did, so data.{key} cannot be {given}.")
        return cls(config.with_section("data", inherited), folder, parent=parent)

    def data_module(self) -> RunData:
        section, resumed = self.config.data, data_record(self.resumed) if self.resumed else None
        source, parent = read_source(section.plain(), self._inherited()), self.parent.data if self.parent else None
        if not isinstance(source, Dataset):
            foreign = ForeignData(source, section.seed, resumed or parent)
            self._require_same_data(foreign.record.fingerprint)
            return foreign
        if parent and source.domain != parent.spec.domain:
            raise UserError(f"The model of init_from takes {parent.spec.domain}, but the data holds {source.domain}.")
        data = SplitData(source, section.plain(), resumed, parent, as_sets=self.config.model.kind == "sets")
        self._require_same_data(data.fingerprint)
        ranks = devices.world_size(self.config.trainer)
        return DataModule(data, section.batch_size, section.num_workers, self.config.seed, ranks)

    def _inherited(self) -> set[str] | None:
        """The names that another run's data had, and this need not."""
        if self.parent:
            return self.parent.data_names
        return names_in(self.config.data.plain()) if self.config.init_from else None

    def _require_same_data(self, fingerprint: str) -> None:
        resumed = self.resumed or {}
        if (resumed.get("fingerprint") or self.folder.summary().get("data/fingerprint")) not in (None, fingerprint):
            cause = ", or is no longer read as version 0.1.0 read it" * (resumed.get("format_version") == 1)
            raise UserError(f"The data or its split has changed since this run began{cause}, so it cannot be resumed.")

    def restore(self, module: TaskModule, config: RunConfig) -> Progress:
        """Give the module its first weights. `config` has the width that a parameter budget has chosen."""
        if self.parent:
            changed = differences(self.parent.config.model.plain(), config.model.plain())
            for key, (old, new) in changed.items():
                if key not in _OF_TRAINING_ALONE:
                    raise UserError(f"init_from keeps the architecture: model.{key} was {old}, and would be {new}.")
            module.model.load_state_dict(self.parent.model.state_dict())
        if self.resumed is None:
            return Progress({"state_dict": snapshot(module.state_dict())})

        stored, progress = from_stored(self.resumed["config"]), Progress.of(self.resumed)
        if stored.model.plain() != config.model.plain():
            raise UserError(f"The model in {self.folder.config_path} is not the architecture of the checkpoint.")
        if config.trainer.max_epochs < min(len(progress.history), stored.trainer.max_epochs):
            raise UserError(f"This run has {len(progress.history)} epochs already; trainer.max_epochs cannot be less.")
        if self.resumed["format_version"] == 1 and self.folder.summary().get("status") == "finished":
            return replace(progress, ended_under=limits_of(stored))
        return progress
