"""What `evaluate` and `predict` share."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nonlinlab.config import Config
from nonlinlab.config.composition import parse
from nonlinlab.config.identity import FILE_KEYS

if TYPE_CHECKING:
    from nonlinlab.inference.trained import Trained


def open_run(path: Path, overrides: Sequence[str], trust: bool) -> "Trained":
    from nonlinlab.inference.trained import load_trained, recalled

    given = {override.key_or_group: override.value() for override in parse(overrides)}
    paths = {key: Path(str(given[f"data.{key}"])).expanduser() for key in FILE_KEYS if given.get(f"data.{key}")}
    moved = {key: str(file.absolute()) for key, file in paths.items() if file.exists()}
    trained = recalled(load_trained(path, trust), moved, trust)
    if trained.caveat:
        print(f"Warning: {trained.caveat}", file=sys.stderr)
    return trained


def files_of(*sections: Config) -> list[str | None]:
    return [section.get(key) for section in sections for key in FILE_KEYS]
