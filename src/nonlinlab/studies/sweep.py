"""A hyperparameter search through Optuna's ask and tell, confirmed on fresh seeds."""

import json
from collections.abc import Iterator
from pathlib import Path

import optuna
import yaml
from optuna.trial import TrialState

from nonlinlab.config import Composer, Config, amend, validate
from nonlinlab.config.composition import as_overrides
from nonlinlab.errors import UserError
from nonlinlab.runs import RunFolder, Summary
from nonlinlab.runs.files import table_text, write_atomically
from nonlinlab.studies.pruning import MEDIANS_FILE, MedianPruner
from nonlinlab.studies.runner import Runner
from nonlinlab.studies.space import suggest
from nonlinlab.studies.storage import open_study, running_trial
from nonlinlab.studies.study import Plan, replicate, require_logged
from nonlinlab.studies.trial import Trial


class Sweep:
    def __init__(self, plan: Plan, folder: Path, composer: Composer, storage: str | None) -> None:
        self.plan, self.folder, self.composer, self.shared = plan, folder, composer, storage is not None
        self.place = storage or folder / "optuna.db"
        self.study = open_study(self.place, plan, folder)
        # One seed would have a resumed search, or a second machine, draw the same points again.
        seed = None if self.shared else plan["config"]["seed"] + len(self.study.trials)
        self.study.sampler = optuna.samplers.TPESampler(seed=seed)
        self.numbers: dict[Path, int] = {}
        self.pruner = None
        if plan["prune"] and plan["objective"].startswith("val/"):
            epochs, maximise = plan["config"]["trainer"]["max_epochs"], plan["direction"] == "maximize"
            self.pruner = MedianPruner(folder / MEDIANS_FILE, plan["objective"], maximise, epochs)

    def run(self, workers: int | None) -> optuna.trial.FrozenTrial | None:
        """Returns the best trial, if any finished."""
        ended = sum(trial.state.is_finished() for trial in self.study.trials)
        with Runner(self.folder, self.plan["config"]["trainer"], workers, self.plan["launcher"]) as runner:
            self._update_pruner()
            try:
                for trial, summary in runner.run(self.trials(), max(0, self.plan["trials"] - ended), "Searching"):
                    self._tell(self.numbers.pop(trial.path), summary)
                    self._update_pruner()
            finally:
                self._write_history()
            if not self._complete():
                return None
            best = self.study.best_trial
            list(runner.run(self._confirmations(best), self.plan["confirm_seeds"], "Confirming"))
            return best

    def trials(self) -> Iterator[Trial]:
        """Those that this folder left unfinished, and then new ones."""
        for stored in self.study.get_trials(states=[TrialState.RUNNING]):
            if not self.shared or self._path(stored.number).exists():
                yield self._trial(running_trial(self.place, self.study, stored.number))
        while len(self.study.get_trials(deepcopy=False)) < self.plan["trials"]:
            yield self._trial(self.study.ask())

    def _trial(self, asked: optuna.Trial) -> Trial:
        path = self._path(asked.number)
        path.mkdir(parents=True, exist_ok=True)  # claims it for this folder, on whichever machine that is resumed
        self.numbers[path] = asked.number
        config = self._config(suggest(asked, self.plan["space"]))
        config = replicate(config, self.folder, name=f"{config['name']}-trial{asked.number}", test=False)
        return Trial(config, path, self.pruner)

    def _path(self, number: int) -> Path:
        return self.folder / "runs" / f"trial{number}"

    def _update_pruner(self) -> None:
        if self.pruner:
            self.pruner.learn_from([trial.intermediate_values for trial in self._complete()])

    def _config(self, parameters: Config) -> Config:
        drawn = amend(self.plan["config"], as_overrides(parameters), self.composer, self.plan.get("fixed", ()))
        return validate(drawn).plain()

    def _tell(self, number: int, summary: Summary) -> None:
        objective = self.plan["objective"]
        status = "pruned" if summary.get("pruned") else summary["status"]
        require_logged(objective, summary, ("val/", "stability/"))
        if summary.get("refused") and not self._complete():
            raise UserError(summary["error"])
        trial = running_trial(self.place, self.study, number)
        trial.set_user_attr("status", status)
        if self.pruner:
            history = RunFolder(self._path(number)).metrics()[: summary.get("epochs")]  # without one that diverged
            reported = self.study.get_trials(deepcopy=False)[number].intermediate_values
            for epochs, score in self.pruner.curve(history).items():
                if epochs not in reported:
                    trial.report(score, epochs)
        if status == "finished" and summary[objective] is not None:
            self.study.tell(number, summary[objective])
        else:  # TPE learns to avoid pruned trials, but ignores failed ones
            self.study.tell(number, state=TrialState.FAIL if status == "failed" else TrialState.PRUNED)

    def _complete(self) -> list[optuna.trial.FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])

    def _write_history(self) -> None:
        rows = [
            {
                "trial": trial.number,
                "status": trial.user_attrs.get("status", "running"),
                "value": trial.value if trial.state == TrialState.COMPLETE else None,
                **trial.params,
            }
            for trial in self.study.trials
        ]
        if not any(trial.state.is_finished() for trial in self.study.trials):
            return
        write_atomically(self.folder / "trials.csv", table_text(rows))
        if len({trial.value for trial in self._complete()}) > 2 and self.plan["space"]:
            importance = optuna.importance.get_param_importances(self.study)
            write_atomically(self.folder / "importance.json", json.dumps(importance, indent=1))

    def _confirmations(self, best: optuna.trial.FrozenTrial) -> list[Trial]:
        """The best trial's score is flattered by the choice, so it is run again on seeds that took no part."""
        config = self._config(best.params) | {"test": True}
        write_atomically(self.folder / "best.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
        config = replicate(config, self.folder, name=f"{config['name']}-best-trial{best.number}")
        seeds = range(config["seed"] + 1, config["seed"] + 1 + self.plan["confirm_seeds"])
        return [Trial(config | {"seed": s}, self.folder / "runs" / f"best-trial{best.number}-seed{s}") for s in seeds]
