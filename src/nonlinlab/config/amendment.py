"""Changes to a stored config. No interpolation in one is ever resolved."""

import copy
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache

import yaml

from nonlinlab.config.composition import GROUPS, Composer, parse, unknown_key
from nonlinlab.config.identity import HARDWARE_KEYS, NEWER_MODEL_KEYS
from nonlinlab.config.plain import CONF_DIR, Config
from nonlinlab.errors import UserError

HORIZONS = ("T_max", "total_steps", "total_iters")  # a scheduler's keys for the length of the run
_ADDED = ("init_from", "task", "callbacks")
_NEWEST_KEYS = dict.fromkeys(("graphs", "nodes", "smiles"), "group") | dict.fromkeys(("vectors", "beamforming"), "axes")
_NEWEST_KEYS["molecules"] = "energy_unit"
_SUGGESTED = ("model", "optimizer")
PRESETS = ("experiment", "sweep", "debug")  # these set keys all over a config, and only when it is composed


def amend(stored: Config, overrides: Sequence[str], composer: Composer, fixed: Collection[str] = ()) -> Config:
    """A stored config with overrides applied. Another option of a group leaves the keys `fixed` as they are."""
    config = copy.deepcopy(stored)
    parsed = sorted(parse(overrides), key=lambda override: override.key_or_group not in GROUPS)
    for override in parsed:
        key, value = override.key_or_group, override.value()
        if override.is_sweep_override():
            raise UserError(f"{override.input_line} gives several values; for a list write [a,b].")
        if key == "callbacks":  # several options at once, which `choices` cannot name
            config[key] = composer.compose([f"monitor={config['monitor'] or 'null'}", override.input_line or ""])[key]
            continue
        if key in GROUPS:
            if config["choices"].get(key) != value or key == "trainer":
                config[key] = _switched(config, key, str(value), composer, fixed)
                config["choices"][key] = value
            continue
        *parents, leaf = key.split(".")
        node, adds = config, override.is_add() or override.is_force_add()
        for parent in parents:
            if adds and isinstance(node, dict) and node is not config and node.get(parent) is None:
                node[parent] = {}
            node = node.get(parent) if isinstance(node, dict) else None  # type: ignore[assignment]
        if not isinstance(node, dict) or (leaf not in node and not adds):
            raise UserError(unknown_key(key, stored))
        node[leaf] = value
    _follow_max_epochs(config, stored["trainer"]["max_epochs"], [override.key_or_group for override in parsed])
    return config


def _switched(config: Config, group: str, option: str, composer: Composer, fixed: Collection[str]) -> Config:
    """The section under another option. What the two options agree on stays as it is, the user's changes included."""
    if group in PRESETS:
        raise UserError(f"{group}={option} applies to a new run only. Give its settings one by one.")
    context = [f"trainer.max_epochs={config['trainer']['max_epochs']}"]
    context += [f"data={config['choices']['data']}"] * (group in _SUGGESTED)  # which may suggest its defaults
    new, old, now = composer.compose([*context, f"{group}={option}"])[group], {}, config[group]
    if group == "data":
        return new
    with suppress(UserError):  # the old option may be in a folder of the user's that is not given now
        old = composer.compose([*context, f"{group}={config['choices'][group]}"])[group]
    if group == "trainer":
        own = {key: value for key, value in new.items() if key in HARDWARE_KEYS or old.get(key, value) != value}
        return new | {key: value for key, value in now.items() if key not in HARDWARE_KEYS} | own
    kept = [key for key in now if key in new and (old.get(key, ...) == new[key] or f"{group}.{key}" in fixed)]
    return new | {key: now[key] for key in kept}


def _follow_max_epochs(config: Config, before: int, given: Collection[str]) -> None:
    """A schedule that was as long as the run stays so, unless the user sets its length."""
    for key in HORIZONS:
        if config["scheduler"].get(key) == before and f"scheduler.{key}" not in given:
            config["scheduler"][key] = config["trainer"]["max_epochs"]


def with_current_sections(config: Config) -> Config:
    """A stored config, with the defaults of the keys that later releases have added."""
    added = {key: value for key, value in _shipped("train").items() if key in _ADDED and key not in config}
    if "task" in added and config["data"].get("_target_") == "nonlinlab.data.read_molecules":
        added["task"] = added["task"] | {"loss": "mse"}  # the one loss of format 1
    if "task" in config and "class_weights" not in config["task"]:
        added["task"] = config["task"] | {"class_weights": None}
    if config["model"].get("_target_") == "nonlinlab.nn.GraphNetwork":
        added["model"] = config["model"] | {k: v for k, v in NEWER_MODEL_KEYS.items() if k not in config["model"]}
    return config | copy.deepcopy(added) | {"data": with_current_keys(config["data"])}


def with_current_keys(section: Config) -> Config:
    """A data section with the defaults of the keys that it lacks."""
    kind = str(section.get("_target_")).removeprefix("nonlinlab.data.").removeprefix("read_")
    if kind in _NEWEST_KEYS and not {"columns", _NEWEST_KEYS[kind]} <= section.keys():
        return copy.deepcopy(_reader_defaults(kind)) | section
    return _shipped("data/shared/base") | section


@cache
def _shipped(name: str) -> Config:
    return yaml.safe_load((CONF_DIR / f"{name}.yaml").read_bytes())


@cache
def _reader_defaults(kind: str) -> Config:
    return Composer().compose([f"data={kind}"])["data"]
