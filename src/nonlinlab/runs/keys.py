"""What the names of logged values mean."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from nonlinlab.errors import UserError


class Score(NamedTuple):
    title: str
    direction: str


# Every score of nonlinlab's own tasks. The first that a run has is the one that sums it up.
SCORES = {
    "accuracy": Score("Accuracy", "max"),
    "auroc": Score("AUROC", "max"),
    "average_precision": Score("Average precision", "max"),
    "sum_rate": Score("Sum rate", "max"),
    "mae": Score("Mean absolute error", "min"),
    "relative_mse": Score("Relative squared error", "min"),
    "rmse": Score("Root mean squared error", "min"),
    "energy_mae": Score("Mean absolute error of energy", "min"),
    "energy_per_atom_mae": Score("Mean absolute error of energy per atom", "min"),
    "stress_mae": Score("Mean absolute error of stress", "min"),
    "loss": Score("Loss", "min"),
}
Directions = Mapping[str, str]
"""`task.directions`: min or max for each score of the user's."""

_PARTS = ("train", "val", "test", "unseen")
_STEADIER_IF_HIGHER = ("effective_rank", "min_relative_gap")


def headline_score(keys: Collection[str]) -> str:
    """Of these keys, the one that best sums up a run: on the test split if that was scored."""
    scores = ("relative_mse",) * ("reference/least_squares/relative_mse" in keys) + tuple(SCORES)
    return next((key for part in ("test", "val") for score in scores if (key := f"{part}/{score}") in keys), "val/loss")


def higher_is_better(key: str, directions: Directions | None = None) -> bool:
    part, _, name = key.removeprefix("final/").partition("/")
    stated = {score: facts.direction for score, facts in SCORES.items()} | dict(directions or {})
    if part == "reference":
        name = name.partition("/")[2]
    elif part not in _PARTS:
        return key.endswith(_STEADIER_IF_HIGHER)
    if name not in stated:
        raise UserError(
            f"Nothing says whether {key} is better high or low. If a metric or callback of yours logs it, "
            f"add +task.directions.{name}=max or min."
        )
    return stated[name] == "max"
