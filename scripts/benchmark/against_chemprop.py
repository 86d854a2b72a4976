"""`gine` against chemprop, each with its defaults and its own command, on the same splits. They take turns.

    python -m venv PEERS && PEERS/bin/pip install chemprop==2.3.1
    python scripts/benchmark/against_chemprop.py --data DIR --peers PEERS --output FOLDER

DIR holds smiles/{esol,bace,tox21}.csv, each with a column `split`. Runs that FOLDER has are not repeated.
"""

import argparse
import json
import os
import shutil
import statistics
from pathlib import Path

import pandas as pd
from measuring import header, python, row, timed
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from nonlinlab.data import read_smiles

TASKS = {"esol": "regression", "bace": "classification", "tox21": "classification"}
SEEDS = range(3)
os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")


def readable_rows(source: Path) -> pd.DataFrame:
    """chemprop stops at a SMILES that RDKit rejects."""
    return pd.read_csv(source).drop(index=list(read_smiles(str(source)).problems), columns="mol_id")


def ours(table: Path, task: str, seed: int, folder: Path) -> dict[str, float]:
    words = ["model=gine", "data=smiles", f"data.path={table}", f"seed={seed}", f"output_dir={folder}"]
    seconds = python("-m", "nonlinlab", "train", "trainer=cpu", *words)[0]
    summary = json.loads((folder / "summary.json").read_text())
    return {"seconds": seconds, "score": summary["test/rmse" if task == "regression" else "test/auroc"]}


def theirs(table: Path, task: str, seed: int, folder: Path) -> dict[str, float]:
    words = ["-i", table, "-s", "smiles", "--splits-column", "split", "-t", task, "--pytorch-seed", seed, "-o", folder]
    seconds = timed(arguments.peers.absolute() / "bin/chemprop", "train", "--accelerator", "cpu", *words)[0]
    wanted = pd.read_csv(table).query("split == 'test'").drop(columns="split").reset_index(drop=True)
    given = pd.read_csv(folder / "model_0/test_predictions.csv")
    score = root_mean_squared_error if task == "regression" else roc_auc_score
    labels = [wanted[name].dropna() for name in wanted.columns.drop("smiles")]
    return {"seconds": seconds, "score": statistics.mean(score(y, given[y.name][y.index]) for y in labels)}


def result(side, table: Path, task: str, seed: int) -> dict[str, float]:
    folder = table.with_name(f"{table.stem}-{side.__name__}-{seed}")
    if not (file := folder.with_suffix(".json")).exists():
        shutil.rmtree(folder, ignore_errors=True)
        file.write_text(json.dumps(side(table, task, seed, folder)))
    return json.loads(file.read_text())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for option in ("--data", "--peers", "--output"):
        parser.add_argument(option, type=Path, required=True)
    arguments = parser.parse_args()
    arguments.output.mkdir(exist_ok=True)
    header("Data", "`gine`", "chemprop", "Our seconds", "Its seconds", "Ratio")
    for name, task in TASKS.items():
        table = arguments.output.resolve() / f"{name}.csv"
        readable_rows(arguments.data / f"smiles/{name}.csv").to_csv(table, index=False)
        turns = [[result(side, table, task, seed) for side in (ours, theirs)] for seed in SEEDS]
        mine, other = map(pd.DataFrame, zip(*turns, strict=True))
        scores = (f"{runs['score'].mean():.3f} ({runs['score'].std():.3f})" for runs in (mine, other))
        seconds = mine["seconds"].mean(), other["seconds"].mean()
        label = f"{name}, {'RMSE' if task == 'regression' else 'AUROC'}"
        row(label, *scores, *seconds, f"**{seconds[1] / seconds[0]:.1f}×**")
