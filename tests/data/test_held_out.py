"""What a user holds out stays out, however it is marked."""

import json

import numpy as np
import pytest
import torch
from helpers import molecule_tables, path_tables, water_frames, write_tables

from nonlinlab.data import read_graphs, read_molecules, read_nodes, read_vectors
from nonlinlab.data.splits import choose_split
from nonlinlab.errors import UserError

PARTS = np.array(["train"] * 6 + ["val"] * 2 + ["test"] * 4)
TRAIN, VAL, TEST = (np.equal(PARTS, part) for part in ("train", "val", "test"))
EXPECTED = [[0, 1, 2, 3, 4, 5], [6, 7], [8, 9, 10, 11]]
MARKS = [
    ({"split": PARTS}, {}),
    ({"subset": np.char.upper(PARTS)}, {}),
    ({"train_mask": TRAIN, "val_mask": VAL, "test_mask": TEST}, {}),
    ({"is_train": 1 * TRAIN, "valid": 1 * VAL, "Test Set": 1 * TEST}, {}),
    ({"val_mask": VAL, "holdout": TEST}, {}),
    ({"split": VAL + 2 * TEST}, {"split_codes": ["train", "val", "test"]}),
    ({"dev": VAL, "secret": TEST}, {"columns": {"test": "secret"}}),
    ({"split": PARTS[::-1], "mine": PARTS}, {"columns": {"split": "mine"}}),
]


def in_table(folder, marks, **options):
    return read_nodes(write_tables(folder, path_tables(**marks)), **options)


def in_npz(folder, marks, **options):
    np.savez(folder / "v.npz", x=np.random.default_rng(0).normal(size=(12, 2, 1)), y=np.arange(12) % 2, **marks)
    return read_vectors(folder / "v.npz", **options)


def in_pyg(folder, marks, **options):
    from torch_geometric.data import Data

    attributes = {name: v.tolist() if v.dtype.kind == "U" else torch.tensor(v) for name, v in marks.items()}
    graph = Data(torch.randn(12, 2), torch.tensor([[0], [1]]), y=torch.arange(12) % 2, **attributes)
    return read_nodes(dataset=[graph], **options)


def lists(split):
    return [part.tolist() for part in split]


@pytest.mark.parametrize("read", [in_table, in_npz, in_pyg])
@pytest.mark.parametrize(("marks", "options"), MARKS, ids=lambda value: ",".join(value))
def test_marks_are_the_split_and_no_feature(tmp_path, read, marks, options):
    data = read(tmp_path, marks, **options)
    assert lists(choose_split(data)) == EXPECTED
    assert data.describe(np.arange(6)).in_channels == (2 if read is in_pyg else 1)


@pytest.mark.parametrize("read", [in_table, in_npz, in_pyg])
@pytest.mark.parametrize("how", [{}, {"split": "random", "seed": 3}, {"split": "ordered"}, {"folds": 4, "fold": 3}])
def test_with_two_masks_only_the_validation_samples_are_chosen(tmp_path, read, how):
    split = choose_split(read(tmp_path, {"train_mask": ~TEST, "test_mask": TEST}), **how)
    assert split.test.tolist() == EXPECTED[2] and sorted([*split.train, *split.val]) == list(range(8))


@pytest.mark.parametrize("how", [{"split": "random"}, {"split": "ordered"}, {"folds": 3}])
def test_a_whole_split_is_replaced_only_on_request(tmp_path, how):
    data = in_table(tmp_path, {"split": PARTS})
    with pytest.raises(UserError, match=r"held out by column split.*data\.resplit=true"):
        choose_split(data, **how)
    assert lists(choose_split(data, resplit=True, **how)) == lists(choose_split(in_table(tmp_path, {}), **how))


@pytest.mark.parametrize("read", [in_npz, in_pyg])
def test_several_masks_are_folds_and_indices_are_a_split(tmp_path, read):
    data = read(tmp_path, {"train_masks": np.c_[TRAIN, TRAIN[::-1]], "test_masks": np.c_[TEST, TEST[::-1]]})
    assert [choose_split(data, fold=fold).test.tolist() for fold in (0, 1)] == [EXPECTED[2], [0, 1, 2, 3]]
    with pytest.raises(UserError, match="2 folds"):
        choose_split(data, fold=2)
    indices = dict(zip(("idx_train", "idx_val", "idx_test"), map(np.array, EXPECTED), strict=True))
    assert lists(choose_split(read(tmp_path, indices))) == EXPECTED


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        ({"split": 1 * TEST}, r"row 2: split is '0'.*data\.split_codes"),
        ({"split": PARTS, "test_mask": VAL}, "in several ways: split, test_mask"),
        ({"train_mask": TRAIN | TEST, "test_mask": TEST}, "row 9 in two parts"),
        ({"stage": [*PARTS[:-1], "spare"]}, "row 13: stage is 'spare'"),
        ({"test_mask": 2 * TEST}, "row 10: test_mask is '2', not true or false"),
    ],
)
def test_unclear_marks_are_refused(tmp_path, marks, message):
    with pytest.raises(UserError, match=message):
        in_table(tmp_path, marks)


def test_marks_among_the_nodes_of_many_graphs_are_refused(tmp_path):
    tables = molecule_tables()
    tables["nodes"]["split"] = np.where(tables["nodes"]["graph_id"] == "m3", "test", "train")
    with pytest.raises(UserError, match="Move it to the graphs table"):
        read_graphs(write_tables(tmp_path, tables))


def test_a_fold_needs_folds(tmp_path):
    with pytest.raises(UserError, match=r"data\.fold=2 needs data\.folds"):
        choose_split(in_table(tmp_path, {}), fold=2)


def test_split_files(tmp_path):
    path = tmp_path / "split.json"

    def split_by(content, marks, **how):
        path.write_text(json.dumps(content))
        return choose_split(in_table(tmp_path, marks), str(path), **how)

    assert lists(split_by(dict(zip(("train", "val_idx", "Test"), EXPECTED, strict=True)), {})) == EXPECTED
    for content, marks, how, message in [
        ({"train": [0, 1, 2], "unseen": [3]}, {}, {}, "the key unseen is unknown"),
        ({"train": [0, 1, 2], "test_ids": [3]}, {}, {}, "may hold ids"),
        ({"train": (1 * TRAIN).tolist()}, {}, {}, "train is a mask"),
        ({"train": [0, 1, 9], "test": [3]}, {"split": PARTS}, {}, "sample 9, which is held out by column split"),
        ({"train": [0, 1], "val": [2], "test": [3]}, {}, {"folds": 3}, "data.folds=3 would train on"),
    ]:
        with pytest.raises(UserError, match=message):
            split_by(content, marks, **how)


def test_a_test_file_stays_out_of_every_fold_and_so_do_its_copies(tmp_path):
    (tmp_path / "train.xyz").write_text(water_frames(20) + water_frames(2, seed=1))
    (tmp_path / "test.xyz").write_text(water_frames(5, seed=1))
    data = read_molecules(tmp_path / "train.xyz", tmp_path / "test.xyz")
    splits = [choose_split(data, folds=4, fold=fold) for fold in range(4)]
    assert sorted(np.concatenate([split.val for split in splits])) == list(range(20))
    for split in [*splits, choose_split(data, "random"), choose_split(data, "ordered")]:
        assert split.test.tolist() == list(range(22, 27)) and sorted([*split.train, *split.val]) == list(range(20))
