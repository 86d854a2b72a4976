"""The search space in which `compare trials=` tunes each model."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from nonlinlab.config import Composer, flatten
from nonlinlab.config.composition import keys_of
from nonlinlab.errors import UserError
from nonlinlab.studies.space import Space, checked_space

# What the shipped spaces have in common, with their ranges.
GENERAL_SPACE: Space = {
    "optimizer.lr": {"low": 3e-4, "high": 3e-2, "log": True},
    "optimizer.weight_decay": {"low": 1e-4, "high": 0.3, "log": True},
    "model.hidden_channels": {"choices": [16, 32, 64]},
    "model.num_layers": {"low": 2, "high": 5},
    "model.dropout": {"low": 0.0, "high": 0.5},
}
# In another network these names may mean something else.
OF_GRAPH_NETWORK: Space = {
    "model.adjacency": {"choices": ["raw", "normalised"]},
    "model.norm": {"choices": ["batch", "layer", "none"]},
}


class Search(NamedTuple):
    space: Space
    name: str  # of its file under sweep/,
    has_file: bool  # without which the space is the general one


def search_for(composer: Composer, overrides: list[str]) -> Search:
    config = composer.compose(overrides)
    name = config["choices"].get("sweep") or config["choices"]["model"]
    folders = filter(None, (composer.conf_dir, composer.overlay))
    has_file = any((folder / "sweep" / f"{name}.yaml").is_file() for folder in folders)
    if has_file:
        config = composer.compose([f"sweep={name}", *overrides])
        space = config.get("sweep", {}).get("space")
        if not space:
            raise UserError(f"sweep/{name}.yaml has no search space: it must set sweep.space.")
    else:
        flat = flatten(config)
        general = GENERAL_SPACE | (
            OF_GRAPH_NETWORK if flat.get("model._target_") == "nonlinlab.nn.GraphNetwork" else {}
        )
        space = {key: values for key, values in general.items() if flat.get(key) is not None}
    if not (space := checked_space(space, config, keys_of(overrides))):
        raise UserError(f"Nothing is left to tune for {name}. Fix fewer keys, or add some to sweep/{name}.yaml.")
    return Search(space, name, has_file)


def describe_searches(searches: Mapping[str, Search]) -> Iterator[str]:
    """A line for each variant. One in the general space is told what only its rivals get to tune."""
    searched = dict.fromkeys(key for search in searches.values() for key in search.space)
    for variant, (space, name, has_file) in searches.items():
        source = f"sweep/{name}.yaml" if has_file else f"the general space, since there is no sweep/{name}.yaml"
        line = f"Tuning {variant} in {source}: {', '.join(space)}."
        missed = [key for key in searched if key not in space]
        yield line + f" Tuned for others only: {', '.join(missed)}." * bool(missed and not has_file)
