"""One run of a study."""

import traceback
from dataclasses import dataclass
from pathlib import Path

from nonlinlab.config import Config, from_stored
from nonlinlab.errors import UserError
from nonlinlab.files.shelf import using_shelf
from nonlinlab.runs import RunFolder, Summary
from nonlinlab.runs.status import failure
from nonlinlab.training import launch

ATTEMPTS = 3  # a trial that loses its worker this often has failed


@dataclass(frozen=True)
class Trial:
    config: Config
    path: Path
    pruner: launch.Pruner | None = None

    def outcome(self) -> Summary | None:
        """Its summary, if the folder shows that nothing is left to do."""
        summary = RunFolder(self.path).summary()
        ended = summary.get("status") in ("finished", "diverged")
        return summary if ended and not (self.config["test"] and summary["tuning"]) else None

    def has_begun(self) -> bool:
        return RunFolder(self.path).config_path.exists()

    def train(self) -> Summary:
        """Start or resume it in this process. A wrong config or file gives a failure with `refused` set."""
        try:
            config = from_stored(self.config)
            with using_shelf(self.path.parent.parent):
                summary = launch.train(config, RunFolder(self.path), self.has_begun(), quiet=True, pruner=self.pruner)
        except UserError as error:
            return launch.identify(self.config) | failure(error)
        except Exception as error:
            traceback.print_exc()
            return self.fail(error)
        assert summary is not None
        return summary

    def fail(self, error: Exception) -> Summary:
        folder = RunFolder(self.path)
        launch.record_failure(folder, self.config, error)
        return folder.summary()


Result = tuple[Trial, Summary]
