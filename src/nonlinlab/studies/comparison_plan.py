"""From `nonlinlab compare`'s arguments to the config of every run that it may need."""

import shlex
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from nonlinlab.config import Composer, Config, flatten, validate
from nonlinlab.config.composition import as_overrides, key_of, keys_of, parse
from nonlinlab.config.ignored import refuse_ignored
from nonlinlab.config.plain import differences
from nonlinlab.config.validation import require_whole_number
from nonlinlab.errors import UserError
from nonlinlab.files.folds import holds_folds, read_folds
from nonlinlab.studies.launcher import is_for_hydra
from nonlinlab.studies.space import random_points
from nonlinlab.studies.study import Plan, require_not_given, with_defaults
from nonlinlab.studies.tuning import describe_searches, search_for

DEFAULTS: Config = {
    "models": None,
    "variants": {},  # name: overrides, as one string
    "datasets": {},  # name: overrides, or {overrides, variants, candidates}; each gets the whole comparison
    "seeds": 5,
    "folds": None,
    "reseed_data": False,  # give each seed its own draw or split of the data
    "candidates": [],  # overrides to choose among, inside each fold
    "trials": None,  # or this many candidates: the defaults, and random points of each model's search space
    "metric": None,
    "claims": [],
}
_OF_A_DATASET = ("overrides", "models", "variants", "candidates", "trials")
_MOST_RUNS = 100_000


def plan_comparison(composer: Composer, overrides: list[str], given: Config) -> Plan:
    of_preset = [word for word in overrides if key_of(word).split(".")[0] in ("experiment", "compare")]
    preset = composer.compose(of_preset).get("compare", {})
    # Models named on the command line replace all of an experiment's.
    chosen = {key: given.get(key, DEFAULTS[key]) for key in ("models", "variants")}
    chosen = chosen if any(chosen.values()) else {}
    settings = with_defaults(DEFAULTS, preset | given, "compare")
    seeds = _seeds(settings["seeds"])
    if given.get("candidates") and settings["trials"] is not None:
        raise UserError("Tune either among candidates or with trials, not both.")

    entries: list[Config] = []
    searches: dict[str, None] = {}
    for dataset, of_data in (settings["datasets"] or {None: ""}).items():
        part = {"overrides": of_data} if isinstance(of_data, str) else of_data
        with_defaults(dict.fromkeys(_OF_A_DATASET), part, "compare.datasets")
        common, variants = _variants(settings | part | chosen, overrides)
        shared = [*shlex.split(part.get("overrides", "")), *common]
        first = composer.compose([*shared, *next(iter(variants.values()))])
        of_folds, folds = _folds(settings["folds"], first["data"])
        shared = [f"data={first['choices']['data']}", *shared, *of_folds]
        planned: list[tuple[Config, list[str]]] = []
        tuning: Config = settings | part | given
        spaces = {}
        for name, own in variants.items():
            labels = {"name": name} | ({"dataset": dataset} if dataset else {})
            if tuning["trials"] is None:
                candidates = [shlex.split(words) for words in tuning["candidates"]] or [[]]
            else:
                require_whole_number("trials", tuning["trials"], 1)
                spaces[name] = search_for(composer, [*shared, *own])
                candidates = [[], *map(as_overrides, random_points(spaces[name].space, tuning["trials"] - 1))]
            commands = [[*shared, *own, *extra] for extra in candidates]
            configs = [validate(composer.compose(words) | labels).plain() for words in commands]
            entries.append({"folds": folds, "candidates": configs})
            planned += zip(configs, commands, strict=True)
        _require_comparable(planned)
        searches |= dict.fromkeys(describe_searches(spaces))
    if sum(entry["folds"] * (len(seeds) + len(entry["candidates"])) for entry in entries) > _MOST_RUNS:
        raise UserError(f"A comparison takes at most {_MOST_RUNS:,} runs.")
    return {
        "kind": "compare",
        "entries": entries,
        "searches": list(searches),
        "seeds": list(dict.fromkeys(seeds)),
        **{key: settings[key] for key in ("reseed_data", "metric", "claims")},
    }


def _seeds(seeds: int | list[int]) -> Sequence[int]:
    if not isinstance(seeds, list) or not seeds:
        require_whole_number("seeds", seeds, 1)
        return range(seeds)  # type: ignore[arg-type]
    for seed in seeds:
        require_whole_number("Each of seeds", seed, 0)
    return seeds


def _variants(settings: Config, overrides: list[str]) -> tuple[list[str], dict[str, list[str]]]:
    """The overrides that all runs share, and each variant's own. `key=a,b` multiplies the variants."""
    models = settings["models"] or []
    named = {str(model): [f"model={model}"] for model in ([models] if isinstance(models, str) else models)}
    named |= {str(name): shlex.split(words) for name, words in settings["variants"].items()}
    axes, common = [named] if named else [], []
    for word, override in zip(overrides, parse(overrides), strict=True):
        if not override.is_sweep_override():
            common.append(word)
            continue
        key = word.partition("=")[0]
        label = "" if key == "model" else f"{key_of(word).removeprefix('model.')}="
        axes.append({f"{label}{value}": [f"{key}={value}"] for value in override.sweep_string_iterator()})
    if not axes:
        raise UserError("Say what to compare, such as models=[diag_gnn,gcn] or model.activation=relu,tanh.")
    combinations = product(*(axis.items() for axis in axes))
    return common, {
        ",".join(name for name, _ in parts): [w for _, words in parts for w in words] for parts in combinations
    }


def _folds(folds: int | str | None, data: Config) -> tuple[list[str], int]:
    """The overrides that select the folds, and their number."""
    file = folds if isinstance(folds, str) else str(data.get("split"))
    if holds_folds(Path(file)):
        count = len(read_folds(Path(file).expanduser()))
        if isinstance(folds, int) and not 1 <= folds <= count:
            raise UserError(f"{file} has {count} folds, not {folds}.")
        return as_overrides({"data.split": file}), folds if isinstance(folds, int) else count
    folds = data.get("folds") if folds is None else folds
    if folds in (None, 1):
        return [], 1
    require_whole_number("folds, unless it is a .json file,", folds, 1)
    return [f"data.folds={folds}"], int(folds)


def _require_comparable(planned: list[tuple[Config, list[str]]]) -> None:
    """The configs on one data set, each with its overrides."""
    siblings = [flatten(config) for config, _ in planned]
    for config, words in planned:
        if keys_of(words) & {"seed", "data.fold"}:
            raise UserError("A comparison sets seed and data.fold itself. Use seeds=N or seeds=[…], and folds=K.")
        require_not_given(words, "comparison", "name", "test")
        if of_hydra := [word for word in words if is_for_hydra(word)]:
            raise UserError(f"{key_of(of_hydra[0])} cannot differ between runs. Give it on the command line.")
        if changed := differences(planned[0][0]["data"], config["data"]).keys() - {"batch_size", "num_workers"}:
            raise UserError(
                f"A comparison has the same data for all, but {config['name']} changes data.{min(changed)}."
            )
        refuse_ignored(config, keys_of(words), siblings)
