"""Search spaces. Each key has `choices`, or `low` and `high` with an optional `log`."""

from collections.abc import Collection
from typing import Any

from nonlinlab.config import Config, flatten
from nonlinlab.config.composition import GROUPS, unknown_key
from nonlinlab.config.identity import FILE_KEYS, SPLIT_KEYS
from nonlinlab.errors import UserError

Space = dict[str, Config]
_OF_THE_SPLIT = (*SPLIT_KEYS, *FILE_KEYS, "group")


def checked_space(space: Space, config: Config, fixed: Collection[str]) -> Space:
    """Without the keys that the user has fixed, or that the parameter budget decides."""
    fixed = {*fixed, "model.hidden_channels"} if config["parameter_budget"] else fixed
    for key, values in space.items():
        if key not in flatten(config) and key not in GROUPS:
            raise UserError(f"In the search space: {unknown_key(key, config)}")
        if key == "data" or (key.startswith("data.") and key.removeprefix("data.") in _OF_THE_SPLIT):
            raise UserError(f"A search cannot vary {key}: one trial would validate on the test samples of another.")
        listed = isinstance(values, dict) and values.keys() == {"choices"} and values["choices"]
        ranged = isinstance(values, dict) and values.keys() - {"log"} == {"low", "high"}
        if not (listed or (ranged and (0 if values.get("log") else -float("inf")) < values["low"] <= values["high"])):
            raise UserError(f"The search space of {key} needs choices, or low ≤ high, positive if log is set.")
    return {key: values for key, values in space.items() if key not in fixed}


def _is_whole(values: Config) -> bool:
    return type(values["low"]) is int and type(values["high"]) is int


def suggest(trial: Any, space: Space) -> Config:
    """Ask an Optuna trial for each key's value."""

    def one(key: str, values: Config) -> Any:
        if "choices" in values:
            return trial.suggest_categorical(key, values["choices"])
        return (trial.suggest_int if _is_whole(values) else trial.suggest_float)(key, **values)

    return {key: one(key, values) for key, values in space.items()}


def random_points(space: Space, count: int) -> list[Config]:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    return [suggest(study.ask(), space) for _ in range(count)]


def wandb_sweep(space: Space, objective: str, maximise: bool, trials: int, arguments: list[str]) -> Config:
    """The same search, as a file for `wandb sweep`."""

    def parameter(values: Config) -> Config:
        if "choices" in values:  # the agent would write None, which Hydra reads as text
            return {"values": ["null" if choice is None else choice for choice in values["choices"]]}
        kinds = ("q_log_uniform_values", "int_uniform") if _is_whole(values) else ("log_uniform_values", "uniform")
        return {"distribution": kinds[not values.get("log")], "min": values["low"], "max": values["high"]}

    # W&B's search takes the extremum of a key's history and summary, so it gets a copy that is in the summary alone.
    metric = f"run/{objective}" if objective.startswith("stability/") else objective
    return {
        "method": "bayes",
        "metric": {"name": metric, "goal": "maximize" if maximise else "minimize"},
        "run_cap": trials,
        "parameters": {key: parameter(values) for key, values in space.items()},
        "command": ["${env}", "${interpreter}", "-m", "nonlinlab", "train", *arguments, "${args_no_hyphens}"],
    }
