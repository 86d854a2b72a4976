import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nonlinlab.data import Labels, Vectors, read_graphs
from nonlinlab.data.splits import choose_split
from nonlinlab.errors import UserError


def labelled(*counts):
    labels = np.repeat(np.arange(len(counts)), counts)
    return Vectors(np.ones((len(labels), 1, 1)), np.arange(len(labels)), labels=Labels.of(labels)), labels


@given(st.lists(st.integers(10, 200), min_size=2, max_size=5), st.integers(2, 10), st.integers(0, 99))
def test_folds_are_disjoint_stratified_and_test_every_sample_once(counts, folds, seed):
    data, labels = labelled(*counts)
    splits = [choose_split(data, folds=folds, fold=fold, seed=seed) for fold in range(folds)]
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(len(data)))
    for split in splits:
        assert sorted(np.concatenate(split)) == list(range(len(data)))
        assert abs(np.bincount(labels[split.test], minlength=len(counts)) - np.array(counts) / folds).max() <= 2


def test_default_shares_and_ordered_split():
    data, labels = labelled(70, 30)
    assert [np.bincount(labels[part]).tolist() for part in choose_split(data)] == [[56, 24], [7, 3], [7, 3]]
    assert [part[[0, -1]].tolist() for part in choose_split(data, "ordered")] == [[0, 79], [80, 89], [90, 99]]


def test_published_folds(shared):
    path = shared / "folds/ENZYMES.json"
    fold, split = json.loads(path.read_text())[3], choose_split(read_graphs(shared / "tu/ENZYMES"), str(path), fold=3)
    assert split.test.tolist() == sorted(fold["test"])
    assert split.val.tolist() == sorted(fold["model_selection"][0]["validation"])


def test_a_split_table_and_its_mistakes(tmp_path):
    data, path = labelled(2, 2)[0], tmp_path / "split.csv"
    path.write_text("id,split\n3,Train\n0,train\n1,validation\n2,TEST\n")
    assert [part.tolist() for part in choose_split(data, str(path))] == [[0, 3], [1], [2]]
    path.write_text("id,split\n0,train\n1,val\n0,test\n")
    with pytest.raises(UserError, match="sample 0 in two parts"):
        choose_split(data, str(path))
