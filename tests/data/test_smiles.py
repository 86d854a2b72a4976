import numpy as np
import pandas as pd
import pytest
import torch
from helpers import evaluate, predict, smiles_table, weights
from rdkit import Chem
from sklearn.metrics import roc_auc_score

from nonlinlab.data import read_graphs, read_smiles
from nonlinlab.data.splits import choose_split
from nonlinlab.errors import UserError

SMALL = ["data=smiles", "model=gine", "model.hidden_channels=8", "stability.every=null"]


def saved(table, path, **options):
    table.to_csv(path, index=False, **options)
    return path


def test_atoms_and_bonds_are_ogbs(shared):
    ours, theirs = read_smiles(shared / "smiles/bace.csv"), read_graphs(shared / "ogb/ogbg_molbace")
    assert np.array_equal(ours.sizes, theirs.sizes) and np.array_equal(ours.edges, theirs.edges)
    codes = pd.read_csv(shared / "ogb/ogbg_molbace/raw/node-feat.csv.gz", header=None).to_numpy().T
    pairs = [*zip(ours.categorical, codes, strict=True)]
    pairs += [(a, b.cells) for a, b in zip(*(data.edge_features.categorical for data in (ours, theirs)), strict=True)]
    for column, expected in pairs:
        if column.name == "chirality":  # only which atoms have one, since OGB's depends on the spelling
            assert np.array_equal(column.cells != "none", expected != 0)
        else:
            assert np.array_equal(pd.factorize(column.cells)[0], pd.factorize(expected)[0]), column.name
    assert all(map(np.array_equal, ours.split, theirs.split))
    assert np.array_equal(*(data.labels.encode("classes", ["0", "1"]) for data in (ours, theirs)))


@pytest.mark.parametrize("name", ["esol", "bace"])
def test_the_scaffold_split_is_ogbs(shared, name):
    data = read_smiles(shared / f"smiles/{name}.csv", scaffolds=True)
    assert all(map(np.array_equal, choose_split(data, "scaffold", resplit=True), data.split))


def test_folds_keep_scaffolds_whole_and_test_each_molecule_once(tmp_path):
    data = read_smiles(saved(smiles_table(), tmp_path / "t.csv"), scaffolds=True, label="size")
    splits = [choose_split(data, "scaffold", folds=4, fold=fold) for fold in range(4)]
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(40))
    assert all(sum(len(set(part // 5)) for part in split) == 8 for split in splits)


def test_a_molecules_spelling_changes_nothing_but_its_mirror_image_does(train, tmp_path):
    molecules = ["C[C@H](N)C(=O)O", "C[C@@H](N)C(=O)O", "C/C=C/CO", "C/C=C\\CO"]
    table = pd.DataFrame({"smiles": [start + "C" * n for start in molecules for n in range(5)], "y": np.sin(range(20))})
    folder = train(*SMALL, f"data.path={saved(table, tmp_path / 'train.csv')}")
    spellings = [s for m in molecules for s in Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(m), 8, randomSeed=1)]
    output = predict(folder.path, saved(pd.DataFrame({"SMILES": spellings}), tmp_path / "in.csv"), tmp_path / "out.csv")
    values = output["prediction"].to_numpy().reshape(4, 8)
    assert np.ptp(values, 1).max() < 1e-6 < np.diff(np.sort(values[:, 0])).min()


def test_bad_rows_are_named_in_training_and_get_a_reason_in_predictions(train, tmp_path, capsys):
    table = smiles_table()
    table.loc[[0, 9, 11, 12], "smiles"] = ["C1CC", "CC O", "", "C(C)(C)(C)(C)C"]
    path = saved(table, tmp_path / "t.csv", sep=";", decimal=",")
    folder = train(*SMALL, f"data.path={path}", "data.label=[aromatic,oxygen]", "data.fractions=[0.5,0.1,0.4]")
    summary = folder.summary()
    assert summary["read/skipped"] == (
        "4 of 40 rows; rows 2, 11: it is not valid SMILES; row 13: the SMILES is missing; "
        "row 14: RDKit does not allow the valence of C"
    )
    assert "5 in no part" in summary["read/split"] and summary["read/unused"] == "size"  # one more has no label
    assert evaluate(folder)["test/auroc"] == summary["test/auroc"]

    new = pd.DataFrame(
        {"name": list("abcde"), "smiles": ["c1ccccc1CO", "c1cccc1", "C[Si](C)(C)C", "CC#N", "C1CCCCC1C"]}
    )
    output = predict(folder.path, saved(new, tmp_path / "new.csv"), tmp_path / "out.csv")
    assert list(output) == ["id", "smiles", "probability_aromatic", "probability_oxygen", "reason"]
    assert output["reason"].fillna("").tolist()[:3] == [
        "",
        "RDKit cannot kekulise it",
        "element Si was not in training",
    ]
    assert output["probability_oxygen"].isna().tolist() == [False, True, True, True, False]
    assert "Wrote 2 predictions" in capsys.readouterr().out
    alone = predict(folder.path, saved(new[4:], tmp_path / "one.csv"), tmp_path / "alone.csv")
    assert alone["probability_oxygen"][0] == pytest.approx(output["probability_oxygen"][4], abs=1e-6)


def test_an_unreadable_row_needs_no_descriptors(tmp_path, inspect, refusal):
    table = smiles_table().assign(weight=np.cos(range(40)), lab=np.arange(40.0) // 4)
    table.loc[0, ["smiles", "weight", "lab"]] = "C1", np.nan, np.nan
    words = ["data=smiles", "data.label=size", "data.graph_features=[weight]", "data.group=lab"]
    assert inspect(*words, f"data.path={saved(table, tmp_path / 'a.csv')}")["graphs"] == "numeric: weight"
    table.loc[5, "weight"] = np.nan
    assert "row 7: graphs.weight is missing" in refusal(
        "inspect", *words, f"data.path={saved(table, tmp_path / 'b.csv')}"
    )


def test_a_runs_auroc_is_that_of_its_predictions(train, tmp_path, refusal):
    table = smiles_table().drop(columns="size").assign(split=["train", "test", "train", "val", "test"] * 8)
    table.loc[table["split"] == "test", "oxygen"] = [0, 1, np.nan, 1] * 4
    path = saved(table, tmp_path / "t.csv")
    folder = train(*SMALL, f"data.path={path}", "monitor=val/auroc")
    output = predict(folder.path, path, tmp_path / "out.csv", "extrapolate=true")
    test = table.join(output.drop(columns="smiles")).query("split == 'test'")
    scores = [roc_auc_score(*test[[n, f"probability_{n}"]].dropna().to_numpy().T) for n in ("aromatic", "oxygen")]
    assert folder.summary()["test/auroc"] == pytest.approx(np.mean(scores))
    assert folder.summary()["val/auroc"] == max(row["val/auroc"] for row in folder.metrics())
    swapped = saved(table[["oxygen", "smiles", "aromatic", "split"]], tmp_path / "swapped.csv")
    assert evaluate(folder, f"data.path={swapped}")["test/auroc"] == folder.summary()["test/auroc"]
    renamed = saved(table.rename(columns={"oxygen": "toxic"}), tmp_path / "renamed.csv")
    assert "lacks the model's labels" in refusal("evaluate", f"run={folder.path}", f"data.path={renamed}")


def test_the_last_weights_are_kept_unless_a_monitor_is_asked_for(train, tmp_path):
    words = [
        *SMALL,
        f"data.path={saved(smiles_table(), tmp_path / 't.csv')}",
        "data.label=size",
        "trainer.max_epochs=4",
    ]
    words += ["optimizer.lr=0.5", "scheduler=constant"]
    plain, stopping = train(*words), train(*words, "callbacks=early_stopping")
    best = np.argmin([row["val/loss"] for row in plain.metrics()])
    assert stopping.summary()["best_epoch"] == best < 3 == plain.summary()["best_epoch"]
    torch.testing.assert_close(weights(plain.best_path), weights(plain.last_path))


def test_only_named_columns_are_features_and_a_copy_of_the_label_is_refused(shared, tmp_path, inspect, refusal):
    path = saved(pd.read_csv(shared / "smiles/HIV.csv", nrows=600).drop(columns="split"), tmp_path / "hiv.csv")
    words = ["data=smiles", f"data.path={path}"]
    assert "set data.label=NAME" in refusal("inspect", *words)
    assert inspect(*words, "data.label=HIV_active")["unused"] == "activity"
    assert "gives the label away" in refusal(
        "inspect", *words, "data.label=HIV_active", "data.graph_features=[activity]"
    )


def test_a_column_that_holds_no_smiles_is_refused(tmp_path, refusal):
    path = saved(smiles_table().assign(name=["ethanol"] * 30 + ["CC"] * 10), tmp_path / "t.csv")
    words = ["inspect", "data=smiles", f"data.path={path}", "data.label=size"]
    assert "most of name cannot be read" in refusal(*words, "data.columns.smiles=name")
    assert "use data=smiles" in refusal("inspect", "data=graphs", f"data.path={path}")
    with pytest.raises(UserError, match=r"data\.columns\.smiles=NAME"):
        read_smiles(saved(smiles_table().rename(columns={"smiles": "structure"}), path))
