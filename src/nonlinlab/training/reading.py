"""From a config's data section to a data set and its split."""

import json
from collections.abc import Callable, Collection
from functools import lru_cache
from pathlib import Path

from nonlinlab.config import Config, flatten, instantiate
from nonlinlab.config.identity import BATCHING_KEYS, SPLIT_KEYS, is_own_reader
from nonlinlab.config.instantiation import parameters_of
from nonlinlab.data import Dataset, Spec, Split
from nonlinlab.data.datasets.targets import TASKS
from nonlinlab.data.splits import choose_split
from nonlinlab.errors import UserError

_TASK_OF = {kind: task for task, kind in TASKS.items()}


def read_data(section: Config, inherited: Collection[str] | None = None) -> Dataset:
    """For a trained model, the section comes from `as_in_training`, and `inherited` from `names_in`."""
    source = {key: value for key, value in section.items() if key not in (*SPLIT_KEYS, *BATCHING_KEYS)}
    if is_own_reader(section):
        source |= {key: section[key] for key in ("resplit", "split_codes") if key in section}
        source["inherited"] = None if inherited is None else sorted(inherited)
    source |= {key: section[key] for key in ("seed", "fold") if key in parameters_of(section, "data")}
    if source.get("path") is None:
        return _instantiated(source)
    paths = [Path(source[key]) for key in ("path", "test_path") if source.get(key)]
    files = [file for path in paths for file in (path, *path.glob("*"), *path.glob("raw/*")) if file.is_file()]
    return _read_files(
        json.dumps(source), tuple((s.st_ctime_ns, s.st_mtime_ns, s.st_size) for s in map(Path.stat, files))
    )


@lru_cache(maxsize=1)
def _read_files(source: str, stamps: tuple[object, ...]) -> Dataset:
    """A worker's trials mostly share their files."""
    return _instantiated(json.loads(source))


def _instantiated(source: Config) -> Dataset:
    data = instantiate(source, "data")
    if not isinstance(data, Dataset):
        raise UserError(
            f"data._target_ must give a nonlinlab.data.Dataset, not a {type(data).__name__}. "
            "A PyG data set goes in data.dataset."
        )
    return data


def split_data(data: Dataset, section: Config, say: Callable[[str], None] = lambda origin: None) -> Split:
    options = {key: section[key] for key in SPLIT_KEYS if key in section}
    if data.generated or (data.split is not None and "fold" in parameters_of(section, "data")):
        options |= {"folds": None, "fold": 0}  # the data has made that fold itself
    return choose_split(data, **options, say=say)


def as_in_training(section: Config, spec: Spec, with_left_out: bool = False) -> Config:
    """The section with a model's own features and classes, whatever this file's values might suggest."""
    if not is_own_reader(section):
        return section
    target: Config = {"task": _TASK_OF[spec.target]} if spec.target in _TASK_OF else {}
    target |= {"classes": spec.outputs} if spec.target == "classes" else {}
    if spec.domain not in ("graphs", "nodes"):
        return section | target
    left_out = spec.left_out if with_left_out else {}
    categorical = [*spec.categories, *(name for name, kind in left_out.items() if kind == "names")]
    return section | target | {"keep": [*spec.numeric, *spec.categories, *left_out], "categorical": categorical}


def names_in(section: Config) -> set[str]:
    """The columns and arrays that a section names."""
    named = flatten({key: section.get(key) for key in ("label", "columns", "ignore", "keep", "categorical")})
    return {str(name) for value in named.values() for name in (value if isinstance(value, list) else [value])}
