"""Which parts of a config say what is trained, and on what. Runs that differ in no other are replicates."""

from nonlinlab.config.plain import Config, flatten

LOSS = "val/loss"  # what schedulers and tuning watch in a run with no `monitor`
BEAMFORMING = "nonlinlab.data.beamforming"  # generates its data, unless it is given a path
NOISE_KEYS = ("snr_db", "noise_power")
SPLIT_KEYS = ("split", "fractions", "folds", "fold", "seed", "resplit", "split_codes")
SPLIT_METHODS = ("auto", "random", "ordered", "scaffold")  # any other `split` is a file
FILE_KEYS = ("path", "test_path", "split")  # may name a file or folder
BATCHING_KEYS = ("kind", "num_workers", "batch_size", "standardise")  # in the data section, but no part of the data
HARDWARE_KEYS = ("accelerator", "devices", "num_nodes", "strategy")
NEWER_MODEL_KEYS = {  # as format 1 had them
    "encoding": "none", "walk_steps": 16, "virtual_node": False, "embed": False, "input_dropout": 0, "diffusion": None,
}  # fmt: skip
_SETTINGS = (
    "model", "task", "optimizer", "scheduler", "trainer", "callbacks", "monitor", "patience", "parameter_budget",
    "init_from",
)  # fmt: skip


def is_own_reader(section: Config) -> bool:
    target = str(section.get("_target_"))
    return target.startswith("nonlinlab.data.read_") or (target == BEAMFORMING and section.get("path") is not None)


def reads_smiles(section: Config) -> bool:
    return section.get("_target_") == "nonlinlab.data.read_smiles"


def settings_of(config: Config) -> Config:
    """What decides the result on given data with a given seed, as dotted keys."""
    data = {key: value for key, value in config.get("data", {}).items() if key in ("batch_size", "standardise")}
    flat = flatten({key: config.get(key) for key in _SETTINGS} | {"data": data})
    idle = [f"trainer.{key}" for key in (*HARDWARE_KEYS, "enable_progress_bar", "profiler")]
    idle += ["model.hidden_channels"] * bool(config.get("parameter_budget"))
    idle += ["task.weight"] * (flat.get("task.weight") == 1)  # runs of format 1 have none
    idle += [f"model.{key}" for key, value in NEWER_MODEL_KEYS.items() if flat.get(f"model.{key}") == value]
    return {key: value for key, value in flat.items() if key not in idle and value not in (None, {})}


def source_of(section: Config) -> Config:
    """The keys of a data section that are set, but for those that tell one fold or draw from the next."""
    flat = flatten({key: value for key, value in section.items() if key not in (*BATCHING_KEYS, "seed", "fold")})
    idle = [("resplit", False), ("homogeneous", False), ("split", "auto"), ("fractions", [0.8, 0.1, 0.1])]
    return {key: value for key, value in flat.items() if value not in (None, []) and (key, value) not in idle}
