"""`hydra/launcher=…` and `hydra.launcher.KEY=…` for a comparison or a sweep: the settings that a grid takes."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import hydra
from hydra.errors import HydraException, MissingConfigException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from nonlinlab.config import Composer, Config, flatten
from nonlinlab.config.composition import key_of, keys_of, literal
from nonlinlab.errors import UserError
from nonlinlab.studies.shares import JOBS_FOLDER
from nonlinlab.training import devices

Launcher = Config
"""The keys of Hydra's submitit launcher, with `cluster` for its `_target_`: slurm or local."""

_GROUP, _PREFIX = "hydra/launcher", "hydra.launcher."
_CLUSTERS = {"SlurmLauncher": "slurm", "LocalLauncher": "local"}
_OPTIONS = ("submitit_slurm", "submitit_local")
_NAME_A_LAUNCHER = f"To send a study elsewhere, set {_GROUP}={' or '.join(_OPTIONS)}."
_OF_ONE_DEVICE = ("nodes", "tasks_per_node", "gpus_per_node", "gpus_per_task")
_UNUSED_LOCALLY = ("cpus_per_task", "mem_gb", "name")
# A search learns only from trials that have ended, so it must not start them all at once.
_SLURM_JOBS_AT_ONCE = 16
_HYDRAS_PARALLELISM = 256


def is_for_hydra(override: str) -> bool:
    return re.match(r"hydra\b", key_of(override)) is not None


def chosen_launcher(
    composer: Composer, overrides: Sequence[str], stored: Launcher | None = None, trust: bool = False
) -> Launcher | None:
    """None for this machine's own pool. Overrides that name no launcher amend the `stored` one."""
    own = [word for word in overrides if is_for_hydra(word)]
    if others := [key for key in map(key_of, own) if key != _GROUP and not key.startswith(_PREFIX)]:
        raise UserError(f"{others[0]} has no effect on a study, which takes only {_GROUP} and {_PREFIX}KEY.")
    given = {key.removeprefix(_PREFIX).split(".")[0] for key in keys_of(own) - {_GROUP}}
    stored = None if _GROUP in keys_of(own) else stored
    if stored is not None:
        if not trust:
            _require_harmless(stored)
        own.insert(0, f"{_GROUP}=submitit_{stored['cluster']}")
    presets = [word for word in overrides if key_of(word) == "experiment" and composer.overlay]  # a user's may name one
    if not own and not presets:
        return None
    settings = _composed(composer, [*presets, *own])
    name = str(settings.pop("_target_", None)).rpartition(".")[2]
    if name == "BasicLauncher" and not given:
        return None
    if name not in _CLUSTERS:
        raise UserError(_NAME_A_LAUNCHER)
    launcher = settings | {"cluster": _CLUSTERS[name]}
    if stored is not None:
        amended = OmegaConf.merge(stored, {key: launcher.get(key) for key in given})
        launcher = OmegaConf.to_container(amended)  # type: ignore[assignment]
    _check(launcher, given)
    return launcher


def _require_harmless(launcher: Launcher) -> None:
    """A stored launcher is written into a shell script, and some of its keys are commands."""
    for key, value in flatten(launcher).items():
        is_plain = re.fullmatch(r"\w+", key) and not isinstance(value, list) and str(value).isprintable()
        if value and not is_plain:
            raise UserError(
                f"This study's jobs would run with {_PREFIX}{key}={value!r}. If you trust where it came from, add "
                f"trust=true; or name a {_GROUP} again."
            )


def jobs_at_once(launcher: Launcher, workers: int | None) -> int:
    parallelism = launcher.get("array_parallelism", _HYDRAS_PARALLELISM)
    if parallelism != _HYDRAS_PARALLELISM:
        return min(parallelism, workers or parallelism)
    return workers or (_SLURM_JOBS_AT_ONCE if launcher["cluster"] == "slurm" else devices.core_count())


def executor_for(launcher: Launcher, study: Path, jobs: int) -> Any:
    import submitit

    settings = dict(launcher)
    cluster, logs = settings.pop("cluster"), settings.pop("submitit_folder", None) or study / JOBS_FOLDER / "%j"
    requeues = {"slurm_max_num_timeout": settings.pop("max_num_timeout", 0)} if cluster == "slurm" else {}
    settings |= {"array_parallelism": jobs} if cluster == "slurm" else {}
    try:
        executor = submitit.AutoExecutor(logs, cluster, **requeues)
        executor.update_parameters(**{f"{cluster}_{key}": value for key, value in settings.items()})
    except (RuntimeError, NameError, ValueError) as error:  # no SLURM here, an unknown key, a wrong value
        raise UserError(f"{_GROUP}: {str(error).splitlines()[0]}") from None
    return executor


def _composed(composer: Composer, overrides: list[str]) -> Config:
    context = ["hydra.job.name=nonlinlab", "hydra.sweep.dir=STUDY"]
    context += [f"hydra.searchpath={literal([f'file://{composer.overlay}'])}"] if composer.overlay else []
    try:
        with hydra.initialize_config_dir(str(composer.conf_dir)):
            section = hydra.compose(composer.name, [*overrides, *context], return_hydra_config=True).hydra.launcher
            settings: Any = OmegaConf.to_container(section, resolve=True)
    except (HydraException, OmegaConfBaseException) as error:
        if isinstance(error, MissingConfigException) and str(error.missing_cfg_file).endswith(_OPTIONS):
            raise UserError("A submitit launcher needs the slurm extra: pip install '.[slurm]'.") from None
        if _GROUP not in keys_of(overrides):
            raise UserError(_NAME_A_LAUNCHER) from None
        cause = f"{error} {error.__cause__ or ''}".split("\n\nConfig search path")[0].split("\n    full_key")[0]
        raise UserError(cause.strip()) from None
    if "submitit_folder" in settings:  # by default it follows the study, which may be moved
        logs = settings["submitit_folder"]
        settings["submitit_folder"] = None if logs.startswith("STUDY/") else str(Path(logs).expanduser().absolute())
    return settings


def _check(launcher: Launcher, given: set[str]) -> None:
    for key in _OF_ONE_DEVICE:
        if (launcher.get(key) or 1) > 1:
            raise UserError(f"A study gives each trial one device, so {_PREFIX}{key} is at most 1. Raise workers.")
    if launcher["cluster"] == "local" and (unused := given.intersection(_UNUSED_LOCALLY)):
        raise UserError(f"{_PREFIX}{min(unused)} has no effect with {_GROUP}=submitit_local. Leave it out.")
    if launcher.get("array_parallelism", 1) < 1:
        raise UserError(f"{_PREFIX}array_parallelism must be at least 1.")
    if launcher.get("signal_delay_s", 0) >= 60 * launcher.get("timeout_min", math.inf):
        raise UserError(f"Jobs would stop as they start. Raise {_PREFIX}timeout_min, or lower its signal_delay_s.")
