"""What the names of logged values mean."""

from collections.abc import Collection

_HEADLINE_SCORES = ("accuracy", "sum_rate", "mae", "loss")


def headline_score(keys: Collection[str]) -> str:
    """Of these keys, the one that best sums up a run: on the test split if that was scored."""
    scores = ("relative_mse",) * ("reference/least_squares/relative_mse" in keys) + _HEADLINE_SCORES
    return next((key for part in ("test", "val") for score in scores if (key := f"{part}/{score}") in keys), "val/loss")


def higher_is_better(key: str) -> bool:
    return key.endswith(("accuracy", "sum_rate", "effective_rank", "min_relative_gap"))
