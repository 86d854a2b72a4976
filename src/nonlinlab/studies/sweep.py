"""A hyperparameter search through Optuna's ask and tell, confirmed on fresh seeds."""

import json
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import optuna
import yaml
from optuna.trial import TrialState

from nonlinlab.config import Composer, Config, amend, validate
from nonlinlab.config.composition import as_overrides
from nonlinlab.errors import UserError
from nonlinlab.runs import Row, Summary
from nonlinlab.runs.files import table_text, write_atomically
from nonlinlab.studies.runner import Runner, Trial
from nonlinlab.studies.space import suggest
from nonlinlab.studies.storage import Place, open_study, running_trial
from nonlinlab.studies.study import Plan, replicate, require_logged

_CHECKS_FOR_PRUNING = 10  # in a full run; each writes to the storage


@dataclass(frozen=True)
class _Pruner:
    """Called in the worker after each epoch: is the best score so far worse than the median trial's?"""

    place: Place
    plan: Plan
    number: int

    def __call__(self, history: list[Row]) -> bool:
        epochs, objective = self.plan["config"]["trainer"]["max_epochs"], self.plan["objective"]
        values = [row[objective] for row in history if objective in row]
        # The first fifth says little, and the last epoch has nothing left to save.
        if not values or len(history) % -(-epochs // _CHECKS_FOR_PRUNING) or not epochs / 5 <= len(history) < epochs:
            return False
        trial = running_trial(self.place, self.plan["study"], self.number)
        if len(history) not in trial.study.get_trials(deepcopy=False)[self.number].intermediate_values:
            trial.report((max if self.plan["direction"] == "maximize" else min)(values), len(history))
        return trial.should_prune()


class Sweep:
    def __init__(self, plan: Plan, folder: Path, composer: Composer, storage: str | None) -> None:
        self.plan, self.folder, self.composer, self.shared = plan, folder, composer, storage is not None
        self.place = storage or folder / "optuna.db"
        self.owner = f"{socket.gethostname()}:{folder}"
        self.study = open_study(self.place, plan, folder)
        # One seed would have a resumed search, or a second machine, draw the same points again.
        seed = None if self.shared else plan["config"]["seed"] + len(self.study.trials)
        self.study.sampler = optuna.samplers.TPESampler(seed=seed)
        self.numbers: dict[Path, int] = {}

    def run(self, workers: int | None) -> optuna.trial.FrozenTrial | None:
        """Returns the best trial, if any finished."""
        ended = sum(trial.state.is_finished() for trial in self.study.trials)
        with Runner(self.plan["config"]["trainer"], workers) as runner:
            try:
                for trial, summary in runner.run(self._trials(), max(0, self.plan["trials"] - ended), "Searching"):
                    self._tell(self.numbers.pop(trial.path), summary)
            finally:
                self._write_history()
            if not self._complete():
                return None
            best = self.study.best_trial
            list(runner.run(self._confirmations(best), self.plan["confirm_seeds"], "Confirming"))
            return best

    def _trials(self) -> Iterator[Trial]:
        for stored in self.study.get_trials(states=[TrialState.RUNNING]):
            if not self.shared or stored.user_attrs.get("owner") == self.owner:
                yield self._trial(running_trial(self.place, self.plan["study"], stored.number))
        while len(self.study.get_trials(deepcopy=False)) < self.plan["trials"]:
            yield self._trial(self.study.ask())

    def _trial(self, asked: optuna.Trial) -> Trial:
        asked.set_user_attr("owner", self.owner)
        config = self._config(suggest(asked, self.plan["space"]))
        path = self.folder / "runs" / f"trial{asked.number}"
        self.numbers[path] = asked.number
        prunes = self.plan["prune"] and self.plan["objective"].startswith("val/")
        config = replicate(config, self.folder, name=f"{config['name']}-trial{asked.number}", test=False)
        return Trial(config, path, _Pruner(self.place, self.plan, asked.number) if prunes else None)

    def _config(self, parameters: Config) -> Config:
        return validate(amend(self.plan["config"], as_overrides(parameters), self.composer, self.plan.get("fixed", ())))

    def _tell(self, number: int, summary: Summary) -> None:
        objective = self.plan["objective"]
        status = "pruned" if summary.get("pruned") else summary["status"]
        require_logged(objective, summary, ("val/", "stability/"))
        if summary.get("refused") and not self._complete():
            raise UserError(summary["error"])
        running_trial(self.place, self.plan["study"], number).set_user_attr("status", status)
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
