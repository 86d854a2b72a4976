import numpy as np
import pytest
from helpers import molecule_tables, path_tables, write_tables
from hypothesis import given
from hypothesis import strategies as st

from nonlinlab.data import Split, Vectors
from nonlinlab.data.splits import choose_split
from nonlinlab.data.tables.columns import Column
from nonlinlab.errors import UserError


def grouped(groups, split=None):
    data = Vectors(np.zeros((len(groups), 1, 1)), np.arange(len(groups)), split=split)
    data.groups = Column.of(np.asarray(groups), "the data", "patient")
    return data


@given(st.lists(st.integers(1, 30), min_size=4, max_size=40), st.sampled_from([None, 2, 4]), st.integers(0, 9))
def test_no_group_is_in_two_parts_and_folds_test_each_sample_once(sizes, folds, seed):
    sizes = sizes if folds != 2 else sizes * 2  # each half must hold two groups
    groups = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))
    splits = [choose_split(grouped(groups), folds=folds, fold=fold, seed=seed) for fold in range(folds or 1)]
    for split in splits:
        assert sorted(np.concatenate(split)) == list(range(len(groups)))
        assert sum(len(set(groups[part])) for part in split) == len(sizes)
    if folds:
        assert sorted(np.concatenate([split.test for split in splits])) == list(range(len(groups)))
        assert np.ptp([len(split.test) for split in splits]) <= max(sizes)


def test_parts_come_near_their_fractions_and_follow_the_seed():
    data = grouped(np.random.default_rng(0).integers(200, size=1000))
    first, second = (choose_split(data, seed=seed) for seed in range(2))
    assert [len(part) for part in first] == pytest.approx([800, 100, 100], abs=5)
    assert len(np.intersect1d(first.test, second.test)) < 50


def test_what_the_user_holds_out_stays_out_and_must_keep_groups_whole():
    groups, none = np.arange(20) // 2, np.zeros(0, int)
    split = choose_split(grouped(groups, Split(np.arange(16), none, np.arange(16, 20))))
    assert split.test.tolist() == [16, 17, 18, 19] and len(set(groups[split.val])) == len(split.val) / 2
    with pytest.raises(UserError, match="row 18: patient '8' is in two parts"):
        choose_split(grouped(groups, Split(np.arange(17), none, np.arange(17, 20))))
    with pytest.raises(UserError, match="2 groups cannot fill"):
        choose_split(grouped(np.arange(20) % 2))


def test_a_column_of_groups_is_no_feature(tmp_path, inspect, refusal):
    path = write_tables(tmp_path / "nodes", path_tables(12, Site=list("uuuvvvwwwxxx")))
    lines = inspect("data=nodes", f"data.path={path}", "data.group=site")
    assert lines["features"] == "numeric: size" and "unused" not in lines
    assert lines["split"].startswith("6 train, 3 val, 3 test; chosen in whole groups of site")
    words = ["inspect", "data=graphs", f"data.path={write_tables(tmp_path / 'graphs', molecule_tables())}"]
    assert "data.group names site" in refusal(*words, "data.group=site")
    assert "needs data=smiles" in refusal(*words, "data.split=scaffold")
