"""Runs of format 1, in today's terms.

Their checkpoints were not Lightning's, and kept neither samples nor bounds. Readers guessed what is now an option.
"""

from contextlib import suppress
from importlib.metadata import version
from itertools import product
from typing import Any

from nonlinlab.config import Config
from nonlinlab.config.amendment import with_current_keys
from nonlinlab.config.identity import is_own_reader
from nonlinlab.data import Graphs, Spec
from nonlinlab.data.readers.frame_files import CELL_NAMES, ENERGIES, USUAL_NAMES
from nonlinlab.data.readers.graph_tables import WEIGHT_NAMES
from nonlinlab.data.readers.options import column_key
from nonlinlab.data.readers.units import LENGTH_NAMES
from nonlinlab.data.reading import as_in_training, names_in, read_data, split_data
from nonlinlab.errors import UserError
from nonlinlab.inference.assembly import builds_graph_network

_RENAMED = {"optimizer": "optimizer_states", "scheduler": "lr_schedulers"}


def in_lightnings_layout(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """The loops' counters are left out: a resume sets them from `history` and `global_step`."""
    moved = {key: value for key, value in checkpoint.items() if key not in (*_RENAMED, "steps", "precision")}
    moved |= {new: [checkpoint[old]] for old, new in _RENAMED.items() if old in checkpoint}
    moved |= {"MixedPrecision": checkpoint["precision"]} if checkpoint.get("precision") else {}
    model = checkpoint["config"]["model"]
    is_wrapped = checkpoint["spec"]["domain"] in ("graphs", "nodes") and not builds_graph_network(model)
    for key in {"state_dict", "best_state_dict"} & checkpoint.keys():
        moved[key] = {f"model.{'network.' * is_wrapped}{name}": weight for name, weight in checkpoint[key].items()}
    moved |= {"global_step": checkpoint.get("steps", 0), "callbacks": {}}
    return moved | {"pytorch-lightning_version": version("lightning")}


def as_it_was_read(section: Config, spec: Spec, fingerprint: str) -> Config | None:
    """The data section with the options that give a format 1 run its samples and split again, if any do."""
    if not is_own_reader(section):
        return section
    section = as_in_training(with_current_keys(section), spec) | {"split_codes": ["train", "val", "test"]}
    used = {*spec.numeric, *spec.categories}
    ignore = [section["ignore"]] if isinstance(section["ignore"], str) else section["ignore"]
    section["ignore"] = [name for name in ignore if column_key(name) not in used]
    readings: list[Config] = [{}]
    if spec.domain == "molecules":  # forces came before REF_forces
        section["ignore"] = [*CELL_NAMES, *LENGTH_NAMES, *USUAL_NAMES["energy"], ENERGIES, *USUAL_NAMES["stress"]]
        readings.append({"columns": section["columns"] | {"forces": "forces"}})
    elif spec.domain != "vectors":  # weights could not be ignored, and counted as none if they were all 1
        others = [name for name in section["ignore"] if column_key(name) not in WEIGHT_NAMES]
        readings += [{"ignore": others}, {"ignore": [*others, *(name for name in WEIGHT_NAMES if name not in used)]}]
    elif spec.target == "vectors":
        section["task"] = "auto"
    # The data's own split gave way to any other, and a fold without folds or beside a file had no effect.
    foldings: list[Config] = [{}, {"fold": 0}, {"folds": None}]
    for reading, resplit, folds in product(readings, (False, True), foldings):
        tried: Config = section | reading | folds | {"resplit": resplit}
        with suppress(UserError):
            data = read_data(tried, names_in(tried))
            if data.fingerprint(split_data(data, tried)) != fingerprint:
                continue
            absent = data.reading.absent
            tried["ignore"] = [name for name in tried["ignore"] if str(name) not in absent]
            if isinstance(data, Graphs):
                tried["directed"] = data.directed
                tried["label"] = None if names_in({"label": tried["label"]}) & {*absent} else tried["label"]
            return tried
    return None
