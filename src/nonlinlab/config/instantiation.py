"""From a config section to the object that it names."""

import inspect
import pkgutil
import re
import sys
from collections.abc import Collection, Iterator
from functools import cache, partial
from typing import Any

from nonlinlab.config.plain import CONF_DIR, Config
from nonlinlab.errors import UserError


def instantiate(section: Config, label: str, *args: Any, **facts: Any) -> Any:
    """Call the section's `_target_` with its other keys, and with those `facts` that it has parameters for.

    Hydra's own function would resolve `${...}` in a stored config, which may be someone else's.
    """
    target = _target(section, label)
    options = {key: resolve(value, f"{label}.{key}") for key, value in section.items() if not key.startswith("_")}
    wanted = parameters_of(section, label) if facts else ()
    call = partial(target, *args, **{name: fact for name, fact in facts.items() if name in wanted} | options)
    try:
        return call if section.get("_partial_") else call()
    except (TypeError, ValueError) as error:
        raise UserError(f"{label}: {error}") from None


def parameters_of(section: Config, label: str) -> Collection[str]:
    return inspect.signature(_target(section, label)).parameters


def _target(section: Config, label: str) -> Any:
    if section.get("_target_") not in _shipped_targets() and "" not in sys.path:
        sys.path.append("")  # the user's own module, in the current folder
    try:
        return pkgutil.resolve_name(section["_target_"])
    except (ImportError, AttributeError, ValueError, KeyError) as error:
        raise UserError(f"{label}._target_ cannot be imported: {error}") from None


def resolve(value: Any, label: str) -> Any:
    """The value with every `_target_` inside it instantiated."""
    if isinstance(value, list):
        return [resolve(item, label) for item in value]
    if not isinstance(value, dict):
        return value
    if "_target_" in value:
        return instantiate(value, label)
    return {key: resolve(item, f"{label}.{key}") for key, item in value.items()}


def require_trusted(stored: Any, also: Any = None) -> None:
    """Refuse a stored config that names any code but that of nonlinlab's own configs, or of the config `also`."""
    trusted = _shipped_targets().union(_targets(also))
    if foreign := [target for target in _targets(stored) if target not in trusted]:
        raise UserError(f"This run would execute {foreign[0]}. If you trust where it came from, add trust=true.")


def _targets(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        # A search space names keys by their dotted paths.
        yield from (str(item) for key, item in value.items() if str(key).endswith("_target_"))
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _targets(item)


@cache
def _shipped_targets() -> set[str]:
    texts = (path.read_text("utf-8") for path in CONF_DIR.rglob("*.yaml"))
    return {target for text in texts for target in re.findall(r"_target_: ([\w.]+)", text)}
