"""From a config's data section to a data set and its split."""

import inspect
import json
import random
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from nonlinlab.config import Config, flatten, instantiate
from nonlinlab.config.amendment import with_current_keys
from nonlinlab.config.identity import BATCHING_KEYS, SPLIT_KEYS, is_own_reader, reads_smiles
from nonlinlab.config.instantiation import parameters_of, target_of
from nonlinlab.data.datasets.dataset import Dataset, Spec, Split
from nonlinlab.data.datasets.targets import TASKS
from nonlinlab.data.readers.options import NAME_LISTS
from nonlinlab.data.readers.units import UNKNOWN
from nonlinlab.data.splits import choose_split
from nonlinlab.errors import UserError
from nonlinlab.files.shelf import read_once

_OF_LOADERS = {"batch_size", "num_workers"}
_FOR_ANY_SOURCE = {"seed", "fold", "folds", *_OF_LOADERS}
_DATA_FILES = ("*", "raw/*", "split/*/*")
_TASK_OF = {kind: task for task, kind in TASKS.items()}


def read_data(section: Config, inherited: Collection[str] | None = None) -> Dataset:
    data = read_source(section, inherited)
    if not isinstance(data, Dataset):
        raise UserError(f"This needs a nonlinlab.data.Dataset, but data._target_ gives a {type(data).__name__}.")
    return data


def read_source(section: Config, inherited: Collection[str] | None = None) -> Any:
    """What the section's `_target_` gives: a data set, or a data module of the user's.

    For a trained model, the section comes from `as_in_training`, and `inherited` from `names_in`.
    """
    shared = {key: value for key, value in section.items() if key in (*SPLIT_KEYS, *BATCHING_KEYS)}
    source = {key: value for key, value in section.items() if key not in shared}
    if is_own_reader(section):
        source |= {key: section[key] for key in ("resplit", "split_codes") if key in section}
        source |= {"scaffolds": True} if reads_smiles(section) and section.get("split") == "scaffold" else {}
        source["inherited"] = None if inherited is None else sorted(inherited)
    taken = {key for key in _shared_keys_for(target_of(section, "data")) if shared.get(key) is not None}
    source |= {key: shared[key] for key in taken}
    entropy = section.get("seed", 0), section.get("fold", 0) if "fold" in taken else 0
    if source.get("path") is None:
        data = _instantiated(source, entropy)
    else:
        paths = [Path(source[key]) for key in ("path", "test_path") if source.get(key)]
        inside = [file for path in paths for pattern in _DATA_FILES for file in sorted(path.glob(pattern))]
        files = [file for file in (*paths, *inside) if file.is_file()]
        stamps = tuple((s.st_ctime_ns, s.st_mtime_ns, s.st_size) for s in map(Path.stat, files))
        data = _read_files(json.dumps(source), (0, 0) if is_own_reader(section) else entropy, stamps)
    if not isinstance(data, Dataset):
        _read_files.cache_clear()  # a data module has a state
        _require_taken({key: value for key, value in shared.items() if key not in taken})
    return data


@lru_cache(maxsize=1)
def _read_files(source: str, entropy: tuple[int, int], stamps: tuple[object, ...]) -> Any:
    """A worker's trials mostly share their files."""
    section = json.loads(source)
    read = partial(_instantiated, section, entropy)
    if not is_own_reader(section):  # what a user's code gives need not pickle
        return read()
    return read_once(f"{source}{stamps}", f"Reading {Path(section['path']).name}", read)


def _instantiated(source: Config, entropy: tuple[int, int]) -> Any:
    with seeded(*entropy):
        return instantiate(source, "data")


def _shared_keys_for(target: Any) -> set[str]:
    named = inspect.signature(target).parameters
    if not hasattr(target, "train_dataloader"):
        return named.keys() & _FOR_ANY_SOURCE  # nonlinlab splits a data set, whatever a parameter `split` may mean
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in named.values())
    return {*named, *(_OF_LOADERS if takes_any else ())}  # PyG's data modules hand those on to their loaders


def _require_taken(untaken: Config) -> None:
    """A data module batches and splits by itself, so a setting that it was not given has no effect."""
    defaults = with_current_keys({"_target_": "nonlinlab.data.read_vectors"})
    for key, value in untaken.items():
        if key not in ("kind", "seed") and value not in (None, defaults[key]) and (key != "folds" or "fold" in untaken):
            raise UserError(f"data.{key}={value} has no effect: data._target_ has no parameter {key}.")


@contextmanager
def seeded(*entropy: int) -> Iterator[None]:
    """For a user's code, which may draw from any of the global generators. They are left as they were."""
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    python, numpy = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=[]):
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)


def split_data(data: Dataset, section: Config, say: Callable[[str], None] = lambda origin: None) -> Split:
    options = {key: section[key] for key in SPLIT_KEYS if key in section}
    is_folded = data.split is not None and not is_own_reader(section) and "fold" in parameters_of(section, "data")
    if data.generated or is_folded:
        options |= {"folds": None, "fold": 0}  # the data has made that fold itself
    return choose_split(data, **options, say=say)


def as_in_training(section: Config, spec: Spec, with_left_out: bool = False) -> Config:
    """The section with a model's own features and classes, whatever this file's values might suggest."""
    if not is_own_reader(section):
        return section
    target: Config = {"task": _TASK_OF[spec.target]} if spec.target in _TASK_OF else {}
    target |= {"classes": spec.outputs} if spec.target == "classes" else {}
    target |= {"label": spec.label_columns} if spec.label_columns and not names_in(_of_labels(section)) else {}
    if spec.domain == "molecules" and not spec.energy_unit and not section.get("energy_unit"):
        target["energy_unit"] = UNKNOWN  # nothing can be converted to it
    if spec.domain not in ("graphs", "nodes"):
        return section | target
    left_out = spec.left_out if with_left_out else {}
    categorical = [*spec.all_categories, *(name for name, kind in left_out.items() if kind == "names")]
    return section | target | {"keep": [*spec.feature_names, *left_out], "categorical": categorical}


def _of_labels(section: Config) -> Config:
    roles = section.get("columns") or {}
    return {"label": section.get("label"), "columns": {role: roles.get(role) for role in ("label", "y")}}


def names_in(section: Config) -> set[str]:
    """The columns and arrays that a section names."""
    named = flatten({key: section.get(key) for key in ("columns", *NAME_LISTS)})
    lists = (value if isinstance(value, list) else [value] for value in named.values() if value not in (None, {}))
    return {str(name) for names in lists for name in names}
