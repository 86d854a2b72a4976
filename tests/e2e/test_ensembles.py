"""A comparison on SMILES: read once, scored by AUROC, and used for predictions."""

import numpy as np
import pandas as pd
import pytest
from helpers import finish, predict, smiles_table, start

pytestmark = pytest.mark.xdist_group("ensembles")

# As sitecustomize.py, it runs in every process, the workers too.
TELLING = """
import sys

def tell(event, arguments):
    if event == "open" and str(arguments[0]).endswith("/assay.csv"):
        print("OPENED", flush=True)

sys.addaudithook(tell)
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("ensembles")
    table = smiles_table().assign(split=["train", "test", "train", "val"] * 10)
    table.assign(label=np.where(table["smiles"].str.contains("O"), "active", "inactive")).to_csv(
        root / "assay.csv", index=False
    )
    (root / "sitecustomize.py").write_text(TELLING)
    words = [
        "models=[gine,gcn]",
        "seeds=3",
        "workers=2",
        "data=smiles",
        f"data.path={root / 'assay.csv'}",
        "logger=none",
    ]
    words += ["trainer.max_epochs=2", "model.hidden_channels=8", f"output_dir={root / 'study'}"]
    return root, finish(start("compare", *words, PYTHONPATH=str(root)))


def test_the_table_is_read_once_and_auroc_stands_beside_accuracy(study):
    root, output = study
    assert output.count("OPENED") == 1 and not (root / "study/.shelf").exists()
    assert "AUROC" in output and "active is positive" in output and "inactive is" not in output
    assert output.count("cannot use edge features") == 1 and "did not reach gcn." in output
    means = pd.read_csv(root / "study/results.csv").groupby("model")["test/auroc"].mean()
    assert pd.read_csv(root / "study/table.csv").set_index("model")["test/auroc"].to_dict() == pytest.approx(
        dict(means)
    )


def test_a_models_name_gives_the_mean_and_spread_of_its_runs(study, tmp_path, refusal):
    root, source = study[0], study[0] / "assay.csv"
    runs = sorted(root.glob("study/runs/*-gine-*"))
    singles = pd.concat(
        [predict(run, source, tmp_path / f"{run.name}.csv")["probability_active"] for run in runs], axis=1
    )
    joined = predict(root / "study", source, tmp_path / "all.csv", "model=gine")
    np.testing.assert_allclose(joined[["probability_active", "spread_active"]], singles.agg(["mean", "std"], axis=1))
    assert len(runs) == 3 and ((joined["prediction"] == "active") == (singles.mean(axis=1) > 0.5)).all()
    words = ["predict", f"input={source}", f"output={tmp_path / 'none.csv'}"]
    assert "model=NAME, one of: gine, gcn" in refusal(*words, f"run={root / 'study'}")
    assert "is none" in refusal(*words, f"run={runs[0]}", "model=gine")
