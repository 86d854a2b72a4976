import numpy as np
import pytest
from helpers import water_frames

from nonlinlab.data import read_molecules, read_vectors
from nonlinlab.data.splits import choose_split
from nonlinlab.errors import UserError

X = np.ones((10, 4, 2), np.complex64)
WITH_NAN = X.copy()
WITH_NAN[7, 1, 0] = np.nan


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"inputs": X}, "no array named x. It has: inputs"),
        ({"x": X[0]}, r"x must be \[samples, n, channels\], not \[4, 2\]"),
        ({"x": WITH_NAN}, r"x\[7, 1, 0\] is NaN"),
        ({"x": X, "y": X[:, :3]}, r"y must be \[10, 4, outputs\]"),
        ({"x": X, "y": X[:9]}, "y must have 10 entries"),
        ({"x": X, "y": X[:, 0, 0]}, "complex scalars"),
        ({"x": X, "y": np.array([{}] * 10)}, "y cannot be read as a plain array"),
        ({"x": X, "split": ["train"] * 9 + ["tset"]}, "row 10: split is 'tset'"),
    ],
)
def test_a_wrong_file_is_explained(tmp_path, arrays, message):
    np.savez(tmp_path / "v.npz", **arrays)
    with pytest.raises(UserError, match=message):
        read_vectors(tmp_path / "v.npz")


def test_a_complex_target_makes_real_input_complex_and_scaling_keeps_the_symmetry(tmp_path):
    np.savez(tmp_path / "v.npz", x=np.ones((10, 4, 2)) * [1, 3], y=1j * X)
    data = read_vectors(tmp_path / "v.npz")
    spec = data.describe(np.arange(5))
    assert spec.is_complex and spec.input_scale == [2, 6] and spec.input_shift == [0]
    assert (data.encode(spec)(np.arange(2)).y == 1j).all()


def test_extxyz_and_npz_agree_and_a_test_file_is_the_test_split(shared):
    folder = shared / "molecules/rmd17_ethanol"
    text, arrays = (read_molecules(folder / f"train.{kind}", folder / f"test_MD.{kind}") for kind in ("xyz", "npz"))
    for name in ("numbers", "positions", "forces"):
        np.testing.assert_allclose(getattr(text, name), getattr(arrays, name), atol=1e-5)
    split = choose_split(text)
    assert [len(part) for part in split] == [900, 100, 1000] and split.test.min() == 1000


FRAME = "2\nProperties=species:S:1:pos:R:3:forces:R:3\nH 0 0 0 1 0 0\nH 0 0 1 -1 0 0\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FRAME + "\n" + FRAME, "line 5"),
        (FRAME + FRAME.replace("-1", "nan"), "frame 2"),
        (FRAME.replace("Prop", 'Lattice="5 0 0 0 5 0 0 0 5" Prop'), "periodic"),
        ("not a molecule", "extended XYZ"),
    ],
)
def test_wrong_extxyz_is_explained(tmp_path, text, message):
    (tmp_path / "m.xyz").write_text(text)
    with pytest.raises(UserError, match=message):
        read_molecules(tmp_path / "m.xyz")


def test_reference_forces_win_and_other_names_can_be_given(tmp_path, refusal):
    path = tmp_path / "m.xyz"
    path.write_text(water_frames(12, "forces:R:3:REF_forces:R:3"))
    assert (read_molecules(path).forces == 2).all() and read_molecules(path).reading.unused == ["forces"]
    path.write_text(water_frames(12, "dipoles:R:3:dft:R:3"))
    assert "has: dipoles, dft" in refusal("inspect", "data=molecules", f"data.path={path}")
    assert (read_molecules(path, columns={"forces": "dft"}).forces == 2).all()
    path.write_text(water_frames(12).replace("Properties=species:S:1:pos:R:3:forces:R:3", "-76.4"))
    assert "lacks Properties=" in refusal("inspect", "data=molecules", f"data.path={path}")


def test_isolated_atoms_are_in_no_part_and_frames_may_mark_theirs(tmp_path, inspect):
    frames = [water_frames(count, comment=f"split={part}", seed=count) for part, count in (("train", 9), ("test", 3))]
    (tmp_path / "m.xyz").write_text("1\nenergy=-13.6\nC 0 0 0\n" + "".join(frames))
    lines = inspect("data=molecules", f"data.path={tmp_path / 'm.xyz'}")
    assert lines["split"].startswith("8 train, 1 val, 3 test, 1 in no part") and lines["features"].endswith("H, O")


@pytest.mark.parametrize(
    ("arrays", "scale", "message"),
    [
        ({"cell": np.eye(3)}, 1, "has cell, but periodic"),
        ({"cell": np.eye(3), "pbc": [True] * 3}, 1, "has pbc, but periodic"),
        ({"r_unit": "Bohr"}, 1, "r_unit is 'Bohr'"),
        ({}, 100, "no two atoms are within 5 Å"),
        ({"cell": np.eye(3), "pbc": [False] * 3, "r_unit": b"Ang"}, 1, None),
    ],
)
def test_an_npz_files_cell_and_units_are_heeded(tmp_path, refusal, inspect, arrays, scale, message):
    positions = scale * (np.eye(3) + np.random.default_rng(0).normal(0, 0.05, (12, 3, 3)))
    np.savez(tmp_path / "m.npz", z=[8, 1, 1], R=positions, F=positions, **arrays)
    words = ["data=molecules", f"data.path={tmp_path / 'm.npz'}"]
    assert message in refusal("inspect", *words) if message else inspect(*words)["samples"] == "12 frames of 3 atoms"


def test_a_test_file_in_other_units_is_refused(tmp_path):
    (tmp_path / "train.xyz").write_text(water_frames(12))
    (tmp_path / "test.xyz").write_text(water_frames(3, seed=1, scale=100))
    with pytest.raises(UserError, match="Both must be in Å"):
        read_molecules(tmp_path / "train.xyz", tmp_path / "test.xyz")
