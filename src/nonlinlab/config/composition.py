"""From command-line overrides to a config, through Hydra."""

import difflib
import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from nonlinlab.config.plain import CONF_DIR, Config, flatten
from nonlinlab.config.schema import RunConfig
from nonlinlab.errors import UserError

GROUPS = ("model", "data", "optimizer", "scheduler", "trainer", "logger", "callbacks", "experiment", "sweep", "debug")
TOP_LEVEL_KEYS = frozenset([*RunConfig.model_fields, *GROUPS, "compare"])
# The run folder is the record, so Hydra keeps none of its own.
_QUIET_HYDRA = ["hydra.output_subdir=null", "hydra/job_logging=none", "hydra/hydra_logging=none"]


@dataclass(frozen=True)
class Composer:
    """Where configs come from: the primary config, and a folder of the user's own group options."""

    conf_dir: Path = CONF_DIR
    name: str = "train"
    overlay: Path | None = None

    def compose(self, overrides: Sequence[str]) -> Config:
        """A required value that was not given is left as "???"."""
        parse(overrides)  # for its clearer message
        with self._explained(overrides), hydra.initialize_config_dir(str(self.conf_dir)):
            composed = hydra.compose(self.name, [*overrides, *self._search_path()], return_hydra_config=True)
            return _plain(composed, composed.hydra.runtime.choices)

    def multirun(self, overrides: Sequence[str], folder: Path, job: Callable[[Config, int, list[str]], None]) -> None:
        """Have Hydra's sweeper and launcher call `job` with each config, its number and its own overrides."""

        def task(composed: DictConfig) -> None:
            settings = HydraConfig.get()
            job(_plain(composed, settings.runtime.choices), settings.job.num, list(settings.overrides.task))

        place = [f"hydra.sweep.dir={literal(str(folder))}", "hydra.sweep.subdir=."]
        argv = [sys.argv[0], "--multirun", *overrides, *place, *_QUIET_HYDRA, *self._search_path()]
        with self._explained(overrides), _as_command_line(argv):
            hydra.main(str(self.conf_dir), self.name)(task)()

    def holds_stored_config(self) -> bool:
        """Whether the primary config is a run's or a sweep's, which records the options that it was composed from."""
        file = self.conf_dir / f"{self.name.removesuffix('.yaml')}.yaml"
        return file.is_file() and re.search("^choices:", file.read_text("utf-8"), re.MULTILINE) is not None

    def _search_path(self) -> list[str]:
        return [f"hydra.searchpath={literal([f'file://{self.overlay}'])}"] if self.overlay else []

    @contextmanager
    def _explained(self, overrides: Sequence[str]) -> Iterator[None]:
        try:
            yield
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
            raise UserError(self._explanation(error, overrides)) from None

    def _explanation(self, error: Exception, overrides: Sequence[str]) -> str:
        if isinstance(error, MissingConfigException):
            group, _, option = str(error.missing_cfg_file).rpartition("/")
            shipped = sorted(path.stem for path in self.conf_dir.glob(f"{group}/*.yaml")) if group in GROUPS else []
            if options := error.options or shipped:  # Hydra lists none for a member of a list
                return f"There is no {group} named {option}. Choose from: {', '.join(options)}."
        if unknown := re.match(r"Could not override '([^']+)'", str(error)):
            groups = [o.input_line or "" for o in parse(overrides) if o.key_or_group in GROUPS]
            if not any(key_of(group) == unknown[1] or "," in group for group in groups):
                return unknown_key(unknown[1], self.compose(groups))
        if "Ambiguous value" in str(error):
            return f"{str(error).splitlines()[0]}. For a grid add -m; for a list write [a,b]."
        return str(error).split("\n\nConfig search path")[0].split("\n    full_key")[0].strip()


@contextmanager
def _as_command_line(argv: list[str]) -> Iterator[None]:
    """Hydra's one way into a sweep reads the command line, and prints and exits on an error unless told to raise."""
    os.environ["HYDRA_FULL_ERROR"] = "1"
    ours, sys.argv = sys.argv, argv
    try:
        yield
    finally:
        sys.argv = ours


def _plain(composed: DictConfig, choices: Any) -> Config:
    own = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
    config: Any = OmegaConf.to_container(own, resolve=True)
    # A key of the user's own that other values refer to has done its work.
    unresolved = str(OmegaConf.to_container(own))
    for key in config.keys() - TOP_LEVEL_KEYS:
        if re.search(rf"\$\{{(\w[\w.]*:)?{re.escape(key)}\b", unresolved):
            del config[key]
    config.get("data", {}).pop("suggests", None)  # the model has taken what it wants
    chosen = {group: choices[group] for group in GROUPS if choices.get(group) and group != "callbacks"}
    return {"choices": chosen} | config


def unknown_key(key: str, config: Config, may_add: bool = True) -> str:
    close = difflib.get_close_matches(key, [*flatten(config), *GROUPS], 1)
    advice = f" Did you mean {close[0]}?" if close else f" To add it, write +{key}=…." * may_add
    return f"There is no key {key}.{advice}"


def parse(overrides: Sequence[str]) -> list[Override]:
    try:
        return OverridesParser.create().parse_overrides(list(overrides))
    except OverrideParseException as error:
        raise UserError(
            f"Cannot read {error.override!r} as key=value. "
            "A value with commas, brackets or accents needs inner quotes: \"key='value'\"."
        ) from None


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def keys_of(overrides: Sequence[str]) -> set[str]:
    return set(map(key_of, overrides))


def literal(value: Any) -> str:
    """A value in Hydra's override grammar; a string stays a string, whatever it holds."""
    if isinstance(value, str):
        return "'" + value.replace("'", "\\'").replace("${", "\\${") + "'"
    if isinstance(value, list):
        return f"[{','.join(map(literal, value))}]"
    return json.dumps(value)


def as_overrides(values: Config) -> list[str]:
    return [f"{key}={value if key in GROUPS else literal(value)}" for key, value in flatten(values).items()]
