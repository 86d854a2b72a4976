"""Configs as nested dicts."""

from pathlib import Path
from typing import Any

Config = dict[str, Any]

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has conf/ inside the package; a checkout has it beside src/.
CONF_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


def flatten(config: Config, prefix: str = "") -> Config:
    """Dotted keys."""
    flat: Config = {}
    for key, value in config.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) and value else {f"{prefix}{key}": value}
    return flat


def differences(old: Config, new: Config) -> dict[str, tuple[Any, Any]]:
    a, b = flatten(old), flatten(new)
    return {key: (a.get(key), b.get(key)) for key in a | b if a.get(key) != b.get(key)}
