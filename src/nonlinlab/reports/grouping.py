"""Runs are pooled only if they are replicates. Others that share a label are told apart by what differs."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nonlinlab.config import Config
from nonlinlab.config.identity import SPLIT_METHODS, is_own_reader, settings_of, source_of
from nonlinlab.runs import Summary

_PROTOCOL = ("split", "fractions", "folds", "resplit", "group")
_METHODS = {method: method for method in SPLIT_METHODS} | {"auto": "random"}
_MOST_KEYS_IN_A_LABEL = 3


@dataclass
class Run:
    summary: Summary
    data: Config  # its data section
    candidates: list[Config]  # its config; in a comparison, all those that it was chosen from


def relabel(runs: list[Run]) -> None:
    """Change `dataset` and `name` in the summaries, where they are ambiguous."""
    for group in _by(runs, "dataset").values():
        _tell_apart(group, "dataset", _data_keys(group), lambda run: source_of(run.data))
    for group in _by(runs, "dataset", "name").values():
        keys = [_text([settings_of(config) for config in run.candidates]) for run in group]
        _tell_apart(group, "name", keys, lambda run: settings_of(run.candidates[0]))


def _by(runs: list[Run], *labels: str) -> dict[tuple[Any, ...], list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[tuple(map(run.summary.get, labels))].append(run)
    return groups


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=str)


def _data_keys(runs: list[Run]) -> list[str]:
    """Equal for runs on the same samples, wherever their files lie, and split in the same way."""
    sources, slots = [], []
    fingerprints: defaultdict[str, set[str | None]] = defaultdict(set)
    contents: dict[str, str] = {}
    for run in runs:
        source = source_of(run.data)
        slots.append(_text([source, run.data.get("seed"), run.data.get("fold")]))
        if "split" in source:  # several split files are folds
            source["split"] = _METHODS.get(source["split"], "file")
        if run.summary.get("data/generated") or not is_own_reader(run.data):
            source.pop("folds", None)
        sources.append(source)
        fingerprints[slots[-1]] |= {run.summary.get("data/fingerprint")} - {None}
        if is_own_reader(run.data) and "data/contents" in run.summary:
            contents.setdefault(_text(source), run.summary["data/contents"])

    keys = []
    for run, source, slot in zip(runs, sources, slots, strict=True):
        samples = run.summary.get("data/contents") if is_own_reader(run.data) else None
        if samples is None and len(fingerprints[slot]) > 1:  # the same config has met different data
            samples = run.summary.get("data/fingerprint")
        samples = samples or contents.get(_text(source))
        keys.append(_text([samples, [source.get(key) for key in _PROTOCOL]] if samples else source))
    # A run without even a config is shown with the first.
    return [key if run.data else keys[0] for run, key in zip(runs, keys, strict=True)]


def _tell_apart(runs: list[Run], label: str, keys: list[str], describe: Callable[[Run], Config]) -> None:
    kinds = {key: describe(run) for key, run in zip(keys, runs, strict=True)}
    if len(kinds) == 1:
        return
    names = dict.fromkeys(name for values in kinds.values() for name in values)
    differing = [name for name in names if len({_text(values.get(name)) for values in kinds.values()}) > 1]
    paths = {Path(values.get("path") or "").parts for values in kinds.values()}
    depth = next((n for n in range(1, max(map(len, paths))) if len({path[-n:] for path in paths}) == len(paths)), 0)

    def phrase(name: str, value: Any) -> str:
        """A path is shown by as much of its end as tells it from the others."""
        if name == "path" and value:
            return Path(*Path(value).parts[-depth:]).as_posix()
        return f"{name.removeprefix('model.')}={'null' if value is None else value}"

    labels = {
        key: [phrase(name, values.get(name)) for name in differing[:_MOST_KEYS_IN_A_LABEL]]
        for key, values in kinds.items()
    }
    counts = Counter(map(tuple, labels.values()))
    for number, parts in enumerate(labels.values(), 1):
        parts += [f"version {number}"] * (counts[tuple(parts)] > 1)
    for run, key in zip(runs, keys, strict=True):
        run.summary[label] = f"{run.summary[label]} ({', '.join(labels[key])})"
