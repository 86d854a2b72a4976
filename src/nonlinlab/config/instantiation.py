"""From a config section to the object that it names, through Hydra."""

import inspect
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import hydra.utils
from hydra.errors import InstantiationException

from nonlinlab.config.plain import CONF_DIR, Config
from nonlinlab.errors import UserError


def instantiate(section: Config, label: str, *args: Any, **facts: Any) -> Any:
    """Call the section's `_target_` with its other keys, and with those `facts` that it has parameters for."""
    # Hydra resolves `${...}` in what it is given, and a stored config may be someone else's.
    recipes = {key: value for key, value in section.items() if key.startswith("_") or any(_targets(value))}
    if "${" in str(recipes):
        raise UserError(f"{label}: a section with a _target_ of its own cannot hold the text ${{.")
    wanted = parameters_of(section, label) if facts else ()
    values = {name: fact for name, fact in facts.items() if name in wanted and name not in recipes}
    values |= {key: value for key, value in section.items() if key not in recipes}
    with _explained(section, label):
        made = hydra.utils.instantiate(recipes, _partial_=True, _convert_="all", _execution_whitelist_=_named(recipes))
        make = _plain_partial(made)
        values |= {key: _plain_partial(value) for key, value in make.keywords.items() if isinstance(value, partial)}
        return partial(make, *args, **values) if section.get("_partial_") else make(*args, **values)


def target_of(section: Config, label: str) -> Any:
    with _explained(section, label):
        return hydra.utils.get_object(section["_target_"])


def parameters_of(section: Config, label: str) -> Collection[str]:
    with _explained(section, label):
        return inspect.signature(target_of(section, label)).parameters


def _named(recipes: Config) -> list[str]:
    """Hydra's whitelist: the targets, and their packages for what these re-export. `require_trusted` is the guard."""
    return [name for target in _targets(recipes) for name in (target, f"{target.partition('.')[0]}.*")]


def _plain_partial(call: partial[Any]) -> partial[Any]:
    """Hydra's own kind checks each call, which an activation would pay for at every step."""
    return partial(call.func, *call.args, **call.keywords)


@contextmanager
def _explained(section: Config, label: str) -> Iterator[None]:
    if not _shipped_targets().issuperset(_targets(section)) and "" not in sys.path:
        sys.path.append("")  # the user's own module, in the current folder
    try:
        yield
    except (InstantiationException, ImportError, TypeError, ValueError) as error:
        cause = (isinstance(error, InstantiationException) and error.__cause__) or error
        if isinstance(cause, UserError):
            raise cause from None
        reason = " ".join(str(cause).split("\nfull_key")[0].splitlines())
        if isinstance(cause, ImportError):
            raise UserError(f"{label}._target_ cannot be imported: {reason}") from None
        if isinstance(cause, InstantiationException | TypeError | ValueError):
            raise UserError(f"{label}: {reason}") from None
        raise


def require_trusted(stored: Any, also: Any = None) -> None:
    """Refuse a stored config that names any code but that of nonlinlab's own configs, or of the config `also`."""
    trusted = _shipped_targets().union(_targets(also))
    advice = "If you trust where it came from, add trust=true."
    if foreign := [target for target in _targets(stored) if target not in trusted]:
        raise UserError(f"This run would execute {foreign[0]}. {advice}")
    if places := [place for place in _places(stored) if place not in _places(also)]:
        raise UserError(f"This run would write to {places[0]}. {advice}")


def _targets(value: Any) -> Iterator[str]:
    # A search space names keys by their dotted paths.
    return (str(item) for section in _sections(value) for key, item in section.items() if str(key).endswith("_target_"))


def _places(value: Any) -> Iterator[str]:
    """Where Lightning's checkpoints and loggers are told to write, if that may be outside the run's folder."""
    for section in _sections(value):
        for key, item in section.items() if str(section.get("_target_")).startswith("lightning.") else ():
            is_path = key in ("dirpath", "save_dir") or (key != "monitor" and re.search(r"[/\\]|\.\.", str(item)))
            if is_path and item is not None:
                yield str(item)


def _sections(value: Any) -> Iterator[Config]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _sections(item)


@cache
def _shipped_targets() -> set[str]:
    texts = (path.read_text("utf-8") for path in CONF_DIR.rglob("*.yaml"))
    return {target for text in texts for target in re.findall(r"_target_: ([\w.]+)", text)}
