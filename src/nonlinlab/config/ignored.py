"""Settings that would change nothing, and so are mistakes."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from nonlinlab.config.composition import TOP_LEVEL_KEYS, unknown_key
from nonlinlab.config.identity import BEAMFORMING
from nonlinlab.config.plain import Config, flatten
from nonlinlab.config.schema import StabilityConfig, WandbConfig
from nonlinlab.errors import UserError

# Every other section is a constructor's arguments, and the constructor refuses what it does not know.
_SECTIONS = {"stability": StabilityConfig.model_fields, "logger": WandbConfig.model_fields}
_OF_HYDRA = ("_target_", "_partial_", "_convert_", "_recursive_")
_FIXED_KAPPA = ("softsign", "identity", "threshold")


class _Need(NamedTuple):
    neutral: tuple[Any, ...]  # the default, and any other value that asks for nothing
    setting: str  # which decides whether the key has an effect,
    fits: Callable[[Any], bool]  # by these values


_OF_ACTIVATION = {
    "model.cutoff": _Need((1.0,), "model.activation", lambda f: f == "threshold"),
    "model.leak": _Need((0.1,), "model.activation", lambda f: f == "threshold"),
    "model.residue": _Need((0.1,), "model.activation", lambda f: f == "softsign"),
    "model.kappa": _Need(("per_channel", "fixed"), "model.activation", lambda f: f not in _FIXED_KAPPA),
    "model.kappa_init": _Need((None,), "model.activation", lambda f: f not in _FIXED_KAPPA),
    "model.invariant": _Need(("norm", None), "model.activation", lambda f: f != "identity"),
}
_OF_DIAGONALIZE = {
    "model.sign": _Need(("hard",), "model.svd", lambda svd: svd == "stable"),
    "model.rank": _Need((None,), "model.svd", lambda svd: svd == "stable"),
    "model.damping": _Need((1e-4,), "model.svd", lambda svd: svd == "stable"),
    "model.eps": _Need((1e-6,), "model.normalisation", lambda over: over != "none"),
    "model.regularise": _Need(("loss",), "model.regularisation", bool),
}
_NEEDS = {
    **{f"nonlinlab.nn.Equivariant{name}": _OF_ACTIVATION for name in ("MLP", "GNN", "Set")},
    "nonlinlab.nn.DiagonalizeConv": _OF_DIAGONALIZE,
    "nonlinlab.nn.SpectralConv": {"model.shift": _Need((0.1,), "model.svd", lambda svd: svd != "none")},
    "nonlinlab.nn.ProjectorConv": {"model.projectors": _Need((8,), "model.svd", lambda svd: svd != "none")},
    "nonlinlab.nn.GraphNetwork": {
        "model.pooling": _Need(("root",), "data._target_", lambda reader: not reader.endswith(".read_nodes")),
        "model.walk_steps": _Need((16,), "model.encoding", lambda encoding: encoding != "none"),
        "model.layer.adjacency": _Need((None,), "model.adjacency", lambda kind: kind is None),
    },
    "nonlinlab.data.read_molecules": {"data.standardise": _Need((True,), "data._target_", lambda reader: False)},
    BEAMFORMING: {
        "data.axes": _Need((None,), "data.path", bool),
        "data.group": _Need((None,), "data.path", bool),
        "data.columns.x": _Need((None,), "data.path", bool),
    },
    "nonlinlab.data.read_nodes": {
        "data.batch_size": _Need((32,), "data._target_", lambda reader: False),
        "data.num_workers": _Need((0,), "data._target_", lambda reader: False),
    },
}
_OF_GENERATED_CHANNELS = ("num_train", "num_val", "num_test", "antennas", "users")
_OVERRULED = dict.fromkeys(_OF_GENERATED_CHANNELS, "path") | {"snr_db": "noise_power"}
_OF_ANY_RUN = {
    "trainer.gradient_clip_algorithm": _Need(("norm",), "trainer.gradient_clip_val", bool),
    "stability.probe_size": _Need((32,), "stability.every", bool),
}


def refuse_ignored(config: Config, given: Collection[str], siblings: Sequence[Config] = (), only: bool = False) -> None:
    """Refuse what would have no effect on a new run.

    Args:
        given: the keys on the command line. With `only`, the others come from a stored run, and stand.
        siblings: the flat configs of the other runs of a study. What they all share may be meant for one of them.
    """
    flat = flatten(config)
    keys = [key for key in flat if key in given or not only]
    refuse_unknown(config, keys)
    targets = (str(flat.get(key)) for key in ("model._target_", "model.layer._target_", "data._target_"))
    needs = _OF_ANY_RUN | {key: need for target in targets for key, need in _NEEDS.get(target, {}).items()}
    for key in filter(needs.__contains__, keys):
        need, alike = needs[key], (other for other in chain([flat], siblings) if other.get(key) == flat[key])
        if flat[key] not in need.neutral and not any(need.fits(other.get(need.setting)) for other in alike):
            setting = need.setting.replace("data._target_", "choices.data")
            cause = f"{setting.removeprefix('choices.')}={'null' if flat.get(setting) is None else flat[setting]}"
            raise UserError(f"{key}={flat[key]} has no effect with {cause}. Leave it out.")
    refuse_overruled(config["data"], given)
    if "model.hidden_channels" in given and config["parameter_budget"] is not None:
        raise UserError("parameter_budget chooses model.hidden_channels. To set that, add parameter_budget=null.")


def refuse_overruled(section: Config, given: Collection[str]) -> None:
    """An experiment may set these keys, and the user then a file or a noise power. To give both is a mistake."""
    for key, setting in _OVERRULED.items() if section.get("_target_") == BEAMFORMING else ():
        if f"data.{key}" in given and section.get(setting) is not None:
            raise UserError(f"data.{key} has no effect with data.{setting}={section[setting]}. Leave one out.")


def variations(config: Config, values: Mapping[str, Iterable[Any]]) -> list[Config]:
    """A config's siblings in a grid or search, which gives some keys several values."""
    flat = flatten(config)
    return [flat | {key: value} for key, options in values.items() for value in options]


def refuse_unknown(config: Config, keys: Collection[str]) -> None:
    def is_known(key: str) -> bool:
        section, name, *_ = [*key.split("."), ""]
        if (leaf := key.rpartition(".")[2]).startswith("_") and leaf not in _OF_HYDRA:
            return False
        is_open = section not in _SECTIONS or "_target_" in config[section]
        return section in TOP_LEVEL_KEYS and (is_open or name in _SECTIONS[section])

    known = {key: value for key, value in flatten(config).items() if is_known(key)}
    if unknown := [key for key in keys if not is_known(key)]:
        raise UserError(unknown_key(unknown[0], known, may_add=False))
