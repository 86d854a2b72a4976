import ase.io
import numpy as np
import pytest
from ase import Atoms, units
from helpers import copper_frames, water_frames

from nonlinlab.data import read_molecules
from nonlinlab.data.datasets.signatures import among
from nonlinlab.data.splits import choose_split
from nonlinlab.errors import UserError

FRAME = "2\nProperties=species:S:1:pos:R:3:forces:R:3\nH 0 0 0 1 0 0\nH 0 0 1 -1 0 0\n"
WATER = np.eye(3) + np.random.default_rng(0).normal(0, 0.05, (12, 3, 3))


def spec_of(data):
    return data.describe(choose_split(data).train)


def test_extxyz_and_npz_agree_and_a_test_file_is_the_test_split(shared):
    folder = shared / "molecules/rmd17_ethanol"
    text, arrays = (read_molecules(folder / f"train.{kind}", folder / f"test_MD.{kind}") for kind in ("xyz", "npz"))
    for name in ("numbers", "positions", "forces", "energy", "cells"):
        np.testing.assert_allclose(getattr(text.frames, name), getattr(arrays.frames, name), rtol=0, atol=1e-5)
    split = choose_split(text)
    assert [len(part) for part in split] == [900, 100, 1000] and split.test.min() == 1000


@pytest.mark.parametrize("form", ["ase", "voigt", "nine", "virials", "npz"])
def test_each_way_to_save_periodic_frames_gives_ases_values(tmp_path, form):
    frames, path = copper_frames(3, sizes=[(1, 1, 2)]), tmp_path / ("m.npz" if form == "npz" else "m.xyz")
    energy, forces = (np.array([frame.calc.results[name] for frame in frames]) for name in ("energy", "forces"))
    stress = np.array([frame.get_stress(voigt=False) for frame in frames])
    cells, positions = (np.array([getattr(frame, name) for frame in frames]) for name in ("cell", "positions"))
    if form == "npz":
        size, length = units.kcal / units.mol, units.Bohr
        values = {"E": energy[:, None] / size, "F": forces * length / size, "stress": stress * length**3 / size}
        np.savez(
            path, z=[29, 29], R=positions / length, cell=cells / length, e_unit="kcal/mol", r_unit=b"bohr", **values
        )
    else:
        for k, frame in enumerate(frames if form != "ase" else ()):
            given = {"voigt": frame.get_stress(), "nine": stress[k].ravel(), "virials": -stress[k] * frame.get_volume()}
            frame.info |= {"REF_energy": energy[k], "REF_virials" if form == "virials" else "REF_stress": given[form]}
            frame.arrays["REF_forces"] = forces[k]
            frame.calc.results = {name: 9 + value for name, value in frame.calc.results.items()}  # a model's own
        ase.io.write(path, frames)
    data = read_molecules(path)
    ours = data.frames.energy, data.frames.forces, data.frames.stress, data.frames.cells
    for actual, expected in zip(ours, (energy, forces.reshape(-1, 3), stress, cells), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-7)
    assert data.frames.pbc.all() and data.energy_unit == "eV"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FRAME + "\n" + FRAME, "line 5"),
        (FRAME + FRAME.replace("-1", "nan"), "frame 2: forces is NaN"),
        (FRAME.replace("Prop", "REF_energy=low Prop"), "REF_energy must be one number"),
        (FRAME.replace("forces", "REF_forces") + FRAME, "frame 2: it has forces where others have REF_forces"),
        (FRAME.replace("Prop", "energy_unit=joule Prop"), "energy_unit is 'joule', but must be one of eV"),
        ("not a molecule", "extended XYZ"),
    ],
)
def test_wrong_extxyz_is_explained(tmp_path, text, message):
    (tmp_path / "m.xyz").write_text(text)
    with pytest.raises(UserError, match=message):
        read_molecules(tmp_path / "m.xyz")


def test_forces_under_another_name_are_never_passed_over_for_the_energy(tmp_path, refusal, inspect):
    path = tmp_path / "m.xyz"
    words = "data=molecules", f"data.path={path}"
    path.write_text(water_frames(12, "dipoles:R:3:dft:R:3", "energy=-3"))
    assert "has: dipoles, dft" in refusal("inspect", *words)
    assert (read_molecules(path, columns={"forces": "dft"}).frames.forces == 2).all()
    assert inspect(*words, "data.ignore=[dipoles,dft]")["target"] == "energy; in eV"
    path.write_text(water_frames(12).replace("Properties=species:S:1:pos:R:3:forces:R:3", "energy=-76.4"))
    assert "lacks Properties=" in refusal("inspect", *words)


def test_isolated_atoms_give_references_and_are_in_no_part(tmp_path, inspect):
    frames = [water_frames(n, comment=f"split={part} energy=-90", seed=n) for part, n in (("train", 9), ("test", 3))]
    lone = '1\nenergy=-13.6\nH 0 0 0\n1\nLattice="9 0 0 0 9 0 0 0 9" config_type=IsolatedAtom energy=-37\nC 0 0 0\n'
    (tmp_path / "m.xyz").write_text(lone + "".join(frames))
    lines = inspect("data=molecules", f"data.path={tmp_path / 'm.xyz'}")
    assert lines["split"].startswith("8 train, 1 val, 3 test, 2 in no part") and lines["features"].endswith("H, O")
    spec = spec_of(read_molecules(tmp_path / "m.xyz"))
    assert spec.isolated == [1] and spec.reference_energies == pytest.approx([-13.6, -90 + 2 * 13.6])
    (tmp_path / "m.xyz").write_text(lone + lone.replace("13.6", "13") + "".join(frames))
    with pytest.raises(UserError, match="frame 3: this isolated atom"):
        spec_of(read_molecules(tmp_path / "m.xyz"))


def test_references_are_fitted_on_the_training_frames_alone(tmp_path):
    frames = [
        Atoms(formula, 1.1 * np.arange(9).reshape(3, 3) / 4 + k / 50) for k in range(6) for formula in ("H2O", "HO2")
    ]
    for k, frame in enumerate(frames):
        frame.info["REF_energy"] = (frame.numbers == 1).sum() * -13.6 + (frame.numbers == 8).sum() * -2040.25 + (k > 7)
    ase.io.write(tmp_path / "m.xyz", frames)
    spec = read_molecules(tmp_path / "m.xyz").describe(np.arange(8))
    assert spec.properties == ["energy"] and spec.reference_energies == pytest.approx([-13.6, -2040.25], abs=1e-9)


def test_a_periodic_frame_is_known_again_when_wrapped_but_not_when_strained(tmp_path):
    (frame,) = copper_frames(1, sizes=[(2, 2, 1)])
    wrapped, strained = frame.copy(), frame.copy()
    wrapped.translate([1.3, 0.2, 2.9]), wrapped.wrap(), strained.set_cell(1.002 * frame.cell, scale_atoms=True)
    ase.io.write(tmp_path / "m.xyz", [frame, wrapped, strained])
    signatures = read_molecules(tmp_path / "m.xyz").signatures()
    assert among(signatures[:, 1:], signatures[:, :1]).tolist() == [True, False]


@pytest.mark.parametrize(
    ("arrays", "words", "message"),
    [
        ({"pbc": [True] * 3}, [], "no extent in a periodic direction"),
        ({"cell": 0.4 * np.eye(3)}, [], "Are the lengths in Å?"),
        ({"r_unit": "Bohr"}, ["data.length_unit=nm"], "r_unit is Bohr, which contradicts"),
        ({"R": 100 * WATER}, [], "no two atoms are within 5 Å"),
        ({"R": WATER / 10}, [], "under 0.3 Å apart"),
        ({"R": WATER[:, [0, 1, 1]]}, [], "frame 1: two atoms are in the same place"),
        ({"z": [8, 0, 1]}, [], "Zeros may pad the end"),
        ({"R": 100 * WATER}, ["data.length_unit=pm"], None),
        ({"cell": np.eye(3), "pbc": [False] * 3, "r_unit": b"Ang"}, [], None),
    ],
)
def test_an_npz_files_cell_and_units_are_heeded(tmp_path, refusal, inspect, arrays, words, message):
    np.savez(tmp_path / "m.npz", **{"z": [8, 1, 1], "R": WATER, "F": WATER} | arrays)
    words = ["data=molecules", f"data.path={tmp_path / 'm.npz'}", *words]
    assert message in refusal("inspect", *words) if message else inspect(*words)["samples"] == "12 frames of 3 atoms"


def test_a_test_file_in_other_units_is_refused(tmp_path):
    (tmp_path / "train.xyz").write_text(water_frames(12))
    (tmp_path / "test.xyz").write_text(water_frames(3, seed=1, scale=100))
    with pytest.raises(UserError, match="Both must be in Å"):
        read_molecules(tmp_path / "train.xyz", tmp_path / "test.xyz")
    np.savez(tmp_path / "test.npz", z=[8, 1, 1], R=WATER, F=WATER)
    with pytest.raises(UserError, match="known unit of energy"):
        read_molecules(tmp_path / "train.xyz", tmp_path / "test.npz")
