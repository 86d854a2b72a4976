"""What the commands share in reading their arguments."""

import os
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path

from nonlinlab.config import Composer
from nonlinlab.config.composition import key_of, literal
from nonlinlab.config.plain import CONF_DIR
from nonlinlab.errors import UserError


def composer_for(arguments: Namespace) -> Composer:
    folders = [folder and folder.expanduser() for folder in (arguments.config_path or CONF_DIR, arguments.config_dir)]
    if absent := [folder for folder in folders if folder and not folder.is_dir()]:
        raise UserError(f"The config folder {absent[0]} does not exist.")
    return Composer(folders[0].resolve(), arguments.config_name, folders[1] and folders[1].resolve())


def _with_literal_path(word: str) -> str:
    """Hydra would take the commas, brackets or accents in a file's name for syntax."""
    key, _, value = word.partition("=")
    is_path = key in ("data.path", "data.test_path", "data.split", "folds", "init_from") and not value.isdigit()
    is_literal = value.startswith("~") or os.path.exists(value)  # noqa: PTH110
    return f"{key}={literal(value)}" if is_path and is_literal else word


def _with_usual_callbacks(word: str) -> str:
    """`callbacks` is a group, for which Hydra would take neither a `+` nor a list of `_target_`s."""
    value = word.partition("=")[2].lstrip()
    if key_of(word) != "callbacks" or word.startswith("~") or value.startswith("{"):
        return word
    return f"++trainer.callbacks={value}" if "{" in value else word.lstrip("+")


class Words:
    """The `key=value` words of a command line. Those taken out are the command's own; the rest are for Hydra."""

    def __init__(self, words: Sequence[str]) -> None:
        self.rest = [_with_usual_callbacks(_with_literal_path(word)) for word in words]

    def take(self, is_own: Callable[[str], bool]) -> list[str]:
        own = list(filter(is_own, self.rest))
        self.rest = [word for word in self.rest if word not in own]
        return own

    def text(self, key: str) -> str | None:
        """The value as it was typed, so that a path needs no quoting for Hydra."""
        values = [word.partition("=")[2] for word in self.take(lambda word: key_of(word) == key)]
        if not values or values[-1] in ("", "null"):
            return None
        value = values[-1]
        return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" else value

    def path(self, key: str) -> Path | None:
        value = self.text(key)
        return None if value is None else Path(value).expanduser().absolute()

    def required_path(self, key: str) -> Path:
        path = self.path(key)
        if path is None:
            raise UserError(f"{key}=… is required.")
        return path

    def flag(self, key: str) -> bool:
        value = (self.text(key) or "false").lower()
        if value not in ("true", "false"):
            raise UserError(f"{key} must be true or false, not {value}.")
        return value == "true"

    def require_none_left(self) -> None:
        if self.rest:
            raise UserError(f"This command does not take {self.rest[0]}.")
