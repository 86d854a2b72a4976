"""One file of frames: extended XYZ, or npz in the manner of MD17."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nonlinlab.data.datasets.frames import Frames
from nonlinlab.data.readers.arrays import Arrays, open_npz
from nonlinlab.data.readers.options import Options, column_key
from nonlinlab.data.readers.units import Units, units_of
from nonlinlab.errors import UserError, listed
from nonlinlab.files.texts import read_text

# Beside REF_forces and its like, MACE and ASE keep a model's own results under the plain names.
USUAL_NAMES = {
    "forces": ("REF_forces", "F", "forces", "force"),
    "energy": ("REF_energy", "E", "energy", "total_energy", "free_energy"),
    "stress": ("REF_stress", "REF_virials", "stress", "virials", "virial"),
}
ENERGIES = "energies"  # in npz; in ASE's files they are the atoms'
CELL_NAMES = ("pbc", "cell", "cells", "lattice")
_NO_FORCES = ("momenta", "velocities", "vel")
_VOIGT = [[0, 5, 4], [5, 1, 3], [4, 3, 2]]
_UNNAMED = (
    "the comment line lacks Properties=, so the columns after the positions have no names. "
    "If they are forces, add Properties=species:S:1:pos:R:3:forces:R:3 to it in each frame."
)


class FrameFile(NamedTuple):
    frames: Frames
    fields: Arrays
    names: dict[str, str]  # of each property that it has
    knows_energy_unit: bool
    doubt: str = ""  # why it may have forces that were not found


def read_frames(path: Path, options: Options, length_unit: str | None, energy_unit: str | None) -> FrameFile:
    if not path.is_file():
        raise UserError(f"{path} is not a file.")
    read = _npz if path.suffix.lower() == ".npz" else _extxyz
    return read(path, options, length_unit, energy_unit)


def _claim(fields: Arrays, *more_energies: str) -> dict[str, str]:
    """A name that was given is never replaced by a usual one, which may hold a model's own results."""
    names = {}
    for role, usual in (USUAL_NAMES | {"energy": (*USUAL_NAMES["energy"], *more_energies)}).items():
        allowed = [name for name in usual if not fields.leave_out(fields.find(name))]
        names[role] = fields.claim(role, *(() if role in fields.options.columns else allowed))
    return {role: name for role, name in names.items() if name is not None}


def _doubt(fields: Arrays, names: dict[str, str], shaped_like_forces: Sequence[str]) -> str:
    others = [name for name in shaped_like_forces if name not in _NO_FORCES and not fields.leave_out(name)]
    if "forces" in names or not others or any(map(fields.leave_out, shaped_like_forces)):
        return ""
    return (
        f"it lacks forces, but has: {listed(others)}. If that holds them, set data.columns.forces={others[0]}; "
        f"if not, data.ignore=[{others[0]}]."
    )


def _in_ases_units(frames: Frames, units: Units, names: dict[str, str]) -> Frames:
    """Only a periodic frame with a volume keeps its stress, and a virial becomes one."""
    length, energy = units.length, units.energy or 1.0
    cells = frames.cells * frames.pbc.max(1)[:, None, None] * length
    volume = abs(np.linalg.det(cells))[:, None, None]
    volume[volume == 0] = np.nan
    is_virial = "virial" in column_key(names.get("stress", ""))
    stress = frames.stress * energy * (-1 / volume if is_virial else volume / volume / length**3)
    return Frames(
        frames.sizes, frames.numbers, frames.positions * length, frames.forces * (energy / length), cells, frames.pbc,
        frames.energy * energy, (stress + stress.mT) / 2, frames.is_isolated,
    )  # fmt: skip


def _npz(path: Path, options: Options, length_unit: str | None, energy_unit: str | None) -> FrameFile:
    arrays = open_npz(path, options)
    positions = arrays.check("R", arrays.require("positions", "R", "coords", "positions"), "frames", "atoms", 3)
    numbers = arrays.require("numbers", "z", "nuclear_charges", "numbers", "atomic_numbers")
    arrays.check("z", numbers, *positions.shape[2 - min(numbers.ndim, 2) : 2])
    numbers, count = np.broadcast_to(numbers, positions.shape[:2]), len(positions)
    present = numbers > 0
    if not np.isin(numbers, range(119)).all() or not present[:, 0].all() or (present[:, 1:] > present[:, :-1]).any():
        raise UserError(f"{path}: z must hold atomic numbers. Zeros may pad the end of a frame.")
    units, (cells, pbc) = units_of(arrays, length_unit, energy_unit, None), _npz_cells(arrays, count)
    names = _claim(arrays, ENERGIES)

    def values(role: str, *shapes: tuple[int, ...]) -> np.ndarray:
        if role not in names:
            return np.full(shapes[0], np.nan)
        array = arrays.load(names[role])
        return arrays.check(names[role], array, *(array.shape if array.shape in shapes else shapes[0])).astype(float)

    stress = values("stress", (count, 3, 3), (count, 9), (count, 6))
    frames = Frames(
        present.sum(1),
        numbers[present].astype(np.int64),
        positions[present].astype(float),
        values("forces", positions.shape)[present],
        cells,
        pbc,
        values("energy", (count,), (count, 1)).ravel(),
        stress[:, _VOIGT] if stress.shape[1] == 6 else stress.reshape(count, 3, 3),
        (present.sum(1) == 1) & ~pbc.any(1),
    )
    similar = [] if "forces" in names else [name for name in arrays.left if _has_shape(arrays, name, positions.shape)]
    doubt = _doubt(arrays, names, similar)
    return FrameFile(_in_ases_units(frames, units, names), arrays, names, units.energy is not None, doubt)


def _has_shape(arrays: Arrays, name: str, shape: tuple[int, ...]) -> bool:
    try:
        return arrays.load(name).shape == shape
    except UserError:  # an unused array need not be readable
        return False


def _npz_cells(arrays: Arrays, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A cell is periodic unless pbc says that it is not."""
    kept = [name for name in CELL_NAMES if not arrays.leave_out(arrays.find(name))]
    cells = np.zeros((count, 3, 3))
    if name := arrays.claim("cell", *(name for name in kept if name != "pbc")):
        given = arrays.load(name)
        cells += arrays.check(name, given, *((3, 3) if given.ndim == 2 else (count, 3, 3)))
    pbc = abs(cells).sum(2) > 0
    if "pbc" in kept and (name := arrays.claim(None, "pbc")):
        given = arrays.load(name)
        if given.shape not in ((), (1,), (3,), (count,), (count, 3)) or not np.isin(given, (0, 1)).all():
            raise UserError(f"{arrays.source}: {name} must be true or false: once, for three axes or for each frame.")
        pbc = np.broadcast_to(given[:, None] if given.shape == (count,) != (3,) else given, (count, 3)).astype(bool)
    return cells, pbc


def _extxyz(path: Path, options: Options, length_unit: str | None, energy_unit: str | None) -> FrameFile:
    text = read_text(path).strip() + "\n"
    images = _images(path, text)
    values = [atoms.info | atoms.arrays | getattr(atoms.calc, "results", {}) for atoms in images]
    keys = dict.fromkeys(name for frame in values for name in frame if name not in ("numbers", "positions"))

    def of_frames(name: str) -> np.ndarray:
        given = [frame.get(name, "") for frame in values]
        return np.array(given if all(isinstance(value, bool | np.bool_) for value in given) else list(map(str, given)))

    fields = Arrays(str(path), keys, of_frames, options)
    units, names = units_of(fields, length_unit, energy_unit, "eV"), _claim(fields)
    rows = [_row(f"{path}, frame {n}", *pair, names) for n, pair in enumerate(zip(images, values, strict=True), 1)]
    _refuse_two_names(fields, names, values)
    sizes, numbers, positions, forces, *of_each = zip(*rows, strict=True)
    frames = Frames(np.array(sizes), *map(np.concatenate, (numbers, positions, forces)), *map(np.array, of_each))

    vectors = {name for atoms in images for name, array in atoms.arrays.items() if array.shape[1:] == (3,)}
    doubt = _doubt(fields, names, [name for name in fields.left if name in vectors])
    _, comment, atom, *_ = [*text.split("\n", 3), "", ""]
    if "Properties" not in comment and len(atom.split()) > 4:
        options.reading.unused.append("the columns after the positions")
        doubt = _UNNAMED
    return FrameFile(_in_ases_units(frames, units, names), fields, names, units.energy is not None, doubt)


def _images(path: Path, text: str) -> list[Any]:
    from ase.io.extxyz import read_extxyz

    try:
        images = list(read_extxyz(io.StringIO(text), index=slice(None)))
    except (ValueError, OSError, LookupError, RuntimeError) as error:
        raise UserError(f"{path} cannot be read as extended XYZ: {error}") from None
    # ASE takes an empty line for the end of the file, and says nothing.
    lines = sum(len(atoms) + 2 for atoms in images)
    if not images or lines < text.count("\n"):
        raise UserError(f"{path}, line {lines + 1}: expected the number of atoms in a frame.")
    return images


def _row(place: str, atoms: Any, values: dict[str, Any], names: dict[str, str]) -> tuple[Any, ...]:
    """One frame, as the fields of `Frames`."""

    def numbers(role: str, words: str, *shapes: tuple[int, ...]) -> np.ndarray:
        if names.get(role) not in values:
            return np.full(shapes[0], np.nan)
        array = np.asarray(values[names[role]])
        if array.shape not in shapes or array.dtype.kind not in "if":
            raise UserError(f"{place}: {names[role]} must be {words}.")
        if not np.isfinite(array).all():
            raise UserError(f"{place}: {names[role]} is NaN or infinite.")
        return array.astype(float)

    if not (len(atoms) and atoms.numbers.all()):
        raise UserError(f"{place}: a frame needs atoms, each of an element.")
    if not (np.isfinite(atoms.positions).all() and np.isfinite(atoms.cell.array).all()):
        raise UserError(f"{place}: a position or the cell is NaN or infinite.")
    forces = numbers("forces", "three numbers for each atom", atoms.positions.shape)
    stress = numbers("stress", "six or nine numbers", (3, 3), (9,), (6,))
    is_marked = column_key(values.get("config_type", "")).replace("_", "") == "isolatedatom"
    return (
        len(atoms), atoms.numbers, atoms.positions, forces, atoms.cell.array, atoms.pbc,
        numbers("energy", "one number", ()), stress[_VOIGT,] if len(stress) == 6 else stress.reshape(3, 3),
        len(atoms) == 1 and (is_marked or not atoms.pbc.any()),
    )  # fmt: skip


def _refuse_two_names(fields: Arrays, names: dict[str, str], values: list[dict[str, Any]]) -> None:
    """Frames from two sources may name one property differently, and some would lose it."""
    for role, name in names.items():
        others = {other for other in map(fields.find, USUAL_NAMES[role]) if other and not fields.leave_out(other)}
        for number, frame in enumerate(values if role not in fields.options.columns else (), 1):
            if name not in frame and (found := others & frame.keys()):
                raise UserError(
                    f"{fields.source}, frame {number}: it has {min(found)} where others have {name}. "
                    f"Use one name, or set data.ignore=[{min(found)}]."
                )
