"""`equivariant_gnn` against MACE at equal time, each trained by its own command on one thread and the same frames.

    python3.11 -m venv PEERS && PEERS/bin/pip install mace-torch==0.3.17
    python scripts/benchmark/against_mace.py --data DIR --peers PEERS --output FOLDER [SET ...]

DIR holds molecules/{rmd17_ethanol,silicon}. Runs that FOLDER has are not repeated. A budget counts the epochs alone,
and each side's schedule is fitted to it. MACE has the best of three sizes, by validation forces at the largest budget.
"""

import argparse
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import ase.io
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from measuring import header, python, row, timed

SETS = {"rmd17_ethanol": "test_MD.xyz", "silicon": "test.xyz"}
BATCH_SIZES = {"rmd17_ethanol": (10, 5), "silicon": (2, 2)}  # ours, and MACE's
IRREPS = ["32x0e", "32x0e+32x1o", "64x0e+64x1o"]
OURS = "equivariant_gnn"
SCORER = Path(__file__).with_name("score_force_field.py")
os.environ.update(OMP_NUM_THREADS="1")


def write_parts(name: str, folder: Path) -> None:
    """A twentieth of the training file validates. Frames that repeat a test frame are left out."""
    given, test = (ase.io.read(arguments.data / "molecules" / name / file, ":") for file in ("train.xyz", SETS[name]))
    seen = {frame.positions.tobytes() for frame in test}
    own = [
        given[k] for k in np.random.default_rng(0).permutation(len(given)) if given[k].positions.tobytes() not in seen
    ]
    parts = {"val": own[: len(own) // 20], "train": own[len(own) // 20 :], "test": test}
    for part, frames in parts.items():
        for frame in frames:
            results, frame.calc = frame.calc.results, None
            frame.arrays["REF_forces"] = results.pop("forces")
            frame.info = {"split": part} | {f"REF_{key}": value for key, value in results.items()}
        ase.io.write(folder / f"{part}.xyz", frames)
    ase.io.write(folder / "all.xyz", [frame for frames in parts.values() for frame in frames])


def train(setting: str, epochs: int, folder: Path) -> float:
    """The whole command's seconds."""
    frames, (ours, theirs) = folder.parent, BATCH_SIZES[folder.parent.name]
    if setting == OURS:
        words = [f"data.path={frames / 'all.xyz'}", f"data.batch_size={ours}", f"trainer.max_epochs={epochs}"]
        words += ["experiment=molecules", "trainer=cpu", "threads=1", "logger=none", "test=false"]
        return python("-m", "nonlinlab", "train", *words, f"output_dir={folder}")[0]
    options = {
        "name": "mace",
        "work_dir": folder,
        "train_file": frames / "train.xyz",
        "valid_file": frames / "val.xyz",
        "E0s": "average",
        "hidden_irreps": setting,
        "r_max": 5.0,
        "batch_size": theirs,
        "max_num_epochs": epochs,
        "loss": "stress" if frames.name == "silicon" else "weighted",
        "default_dtype": "float32",
        # Its default waits 50 epochs before it lowers the rate, which these short runs would never reach.
        "scheduler": "ExponentialLR",
        "lr_scheduler_gamma": 0.1 ** (1 / epochs),
        "plot": False,
    }
    words = [f"--{key}={value}" for key, value in options.items()]
    return timed(arguments.peers / "bin/mace_run_train", "--ema", "--amsgrad", *words)[0]


def scores(setting: str, folder: Path) -> dict[str, float]:
    if setting == OURS:
        return json.loads(python(SCORER, folder, folder.parent)[2].splitlines()[-1])
    return json.loads(
        timed(arguments.peers / "bin/python", SCORER, folder / "mace.model", folder.parent)[2].splitlines()[-1]
    )


def kept(folder: Path, measure: Callable[[], dict[str, float]]) -> dict[str, float]:
    if not (file := folder.with_name(f"{folder.name}.json")).exists():
        shutil.rmtree(folder, ignore_errors=True)
        file.write_text(json.dumps(measure()))
    return json.loads(file.read_text())


def epoch_seconds(setting: str, frames: Path) -> float:
    def seconds(epochs: int) -> float:
        folder = frames / f"{setting}-{epochs}-epochs"
        return kept(folder, lambda: {"seconds": train(setting, epochs, folder)})["seconds"]

    return (seconds(5) - seconds(1)) / 4


def result(setting: str, minutes: float, frames: Path) -> dict[str, object]:
    epochs, folder = max(1, round(60 * minutes / epoch_seconds(setting, frames))), frames / f"{setting}-{minutes}"
    measured = kept(folder, lambda: {"minutes": train(setting, epochs, folder) / 60} | scores(setting, folder))
    return {"model": OURS if setting == OURS else f"MACE, {setting}", "setting": setting, "epochs": epochs} | measured


def compare(frames: Path, budgets: list[float]) -> pd.DataFrame:
    tried = [result(irreps, max(budgets), frames) for irreps in IRREPS]
    best = min(tried, key=lambda run: run["val"])["setting"]
    runs = [result(setting, minutes, frames) for minutes in sorted(budgets) for setting in (OURS, best)]
    return pd.DataFrame([*runs, *tried]).drop_duplicates()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    for option in ("--data", "--peers", "--output"):
        parser.add_argument(option, type=lambda text: Path(text).absolute(), required=True)
    parser.add_argument("--minutes", type=float, nargs="+", default=[2.5, 5, 10])
    arguments = parser.parse_args()
    figure, axes = plt.subplots(1, len(arguments.sets), squeeze=False, figsize=(9, 3.5), layout="constrained")
    for name, axis in zip(arguments.sets, axes[0], strict=True):
        (arguments.output / name).mkdir(parents=True, exist_ok=True)
        write_parts(name, arguments.output / name)
        runs = compare(arguments.output / name, arguments.minutes)
        header(name, "Epochs", "Core-minutes", "Validation, meV/Å", "Test, meV/Å", "Steps of dynamics a second")
        for model, own in runs.groupby("model", sort=False):
            axis.loglog(own["minutes"], own["test"], "o-", label=model)
            for run in own.itertuples():
                row(model, run.epochs, run.minutes, run.val, run.test, run.steps)
        axis.set(title=name, xlabel="Core-minutes of the whole command", ylabel="Test force MAE, meV/Å")
        axis.legend()
    figure.savefig(arguments.output / "against_mace.png", dpi=150)
