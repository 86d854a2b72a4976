"""`data=molecules`: extended XYZ, or MD17-style npz."""

import io
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nonlinlab.data.datasets.bounds import fit_bounds
from nonlinlab.data.datasets.dataset import Split
from nonlinlab.data.datasets.molecules import Molecules
from nonlinlab.data.datasets.signatures import among
from nonlinlab.data.limits import MOST_ATOMS, require_memory
from nonlinlab.data.readers.arrays import Arrays, open_npz
from nonlinlab.data.readers.marks import from_parts, read_split
from nonlinlab.data.readers.options import Options
from nonlinlab.data.tables.columns import decoded
from nonlinlab.errors import UserError, listed
from nonlinlab.files.texts import read_text

_FORCES = ("REF_forces", "F", "forces", "force")  # beside REF_forces, MACE and ASE keep a model's own in forces
CELL_NAMES = ("pbc", "cell", "cells", "lattice")
UNIT_NAMES = ("r_unit", "length_unit")
_ANGSTROM = ("ang", "angstrom", "angstroms", "a", "å", "ångström")

Frame = tuple[np.ndarray, np.ndarray, np.ndarray | None]
"""Atomic numbers, positions and forces."""


class _File(NamedTuple):
    frames: list[Frame]
    fields: Arrays
    forces: str | None  # their name
    no_forces: str = ""  # the cause, if the file shows one


def read_molecules(path: str, test_path: str | None = None, **choices: Any) -> Molecules:
    """With `test_path`, that file is the test split and `path` gives the training and validation frames."""
    options = Options.without(("task", "label", "classes", "unlabelled", "positive", "directed"), **choices)
    files = [_read(Path(one).expanduser(), options) for one in (path, test_path) if one is not None]
    frames = [frame for file in files for frame in file.frames]
    sizes = np.array([len(numbers) for numbers, _, _ in frames])
    if not 1 <= sizes.min() <= sizes.max() <= MOST_ATOMS:
        raise UserError(f"{path}: frames have {sizes.min()} to {sizes.max()} atoms; the limits are 1 and {MOST_ATOMS}.")
    require_memory(200.0 * len(frames) * sizes.max(), f"The frames of {path}")
    present = np.arange(sizes.max()) < sizes[:, None]

    def padded(parts: Collection[np.ndarray], dtype: type) -> np.ndarray:
        joined = np.concatenate(list(parts))
        out = np.zeros((*present.shape, *joined.shape[1:]), dtype)
        out[present] = joined
        return out

    split = read_split(files[0].fields, len(files[0].frames))
    numbers, positions, _ = zip(*frames, strict=True)
    forces = [np.full(atoms.shape, np.nan) if given is None else given for _, atoms, given in frames]
    lacking = next((file for file in files if any(f is None and len(z) > 1 for z, _, f in file.frames)), files[0])
    data = Molecules(
        padded(numbers, np.int64),
        padded(positions, np.float64),
        padded(forces, np.float64),
        files=[(file.fields.source, len(file.frames)) for file in files],
        no_forces=lacking.no_forces
        or f"it lacks {lacking.forces or 'forces'}. The file has: {listed(lacking.fields.names, 30)}. "
        "To name another column or array, set data.columns.forces=NAME.",
        split=split,
        reading=options.close(path, dict.fromkeys(name for file in files for name in file.fields.unused())),
    )
    data.reading.target = listed(dict.fromkeys(file.forces for file in files if file.forces))
    if test_path is not None:
        _hold_out(data, len(files[0].frames))
    return data


def _hold_out(data: Molecules, first: int) -> None:
    """Make the frames from `first` on the test part. A frame that is in both files does not train."""
    (measured,), marks, (path, test_path) = data.measured(), data.split, (name for name, _ in data.files)
    training = replace(measured, values=measured.values[:first])
    same_elements = not np.setxor1d(data.numbers[:first], data.numbers[first:]).any()  # 0 is padding
    if same_elements and measured.outside(fit_bounds([training]))[first:].all():
        raise UserError(f"The atoms in {test_path} are much nearer or further than in {path}. Both must be in Å.")
    signatures = data.signatures()
    repeated = np.flatnonzero(among(signatures[:, :first], signatures[:, first:]) & ~data.is_left_out[:first])
    data.reading.split = "data.test_path" + f" and {data.reading.split}" * (marks is not None)
    data.reading.split += f", without {len(repeated):,} frames of data.path that are in both" * bool(len(repeated))
    splits = [
        Split(np.setdiff1d(train, repeated), np.setdiff1d(val, repeated), np.r_[test, first : len(data)])
        for train, val, test in (marks if isinstance(marks, list) else [marks or from_parts({}, first)])
    ]
    data.split = splits if len(splits) > 1 else splits[0]


def _read(path: Path, options: Options) -> _File:
    if not path.is_file():
        raise UserError(f"{path} is not a file.")
    return _npz(open_npz(path, options)) if path.suffix.lower() == ".npz" else _extxyz(path, options)


def _claim_forces(fields: Arrays) -> str | None:
    """A name that was given is never replaced by a usual one, which may hold a model's own forces."""
    return fields.claim("forces", *(() if "forces" in fields.options.columns else _FORCES))


def _refuse_other_units(fields: Arrays) -> None:
    for usual in UNIT_NAMES:
        if not fields.leave_out(fields.find(usual)) and (name := fields.claim(None, usual)):
            unit = str(decoded(fields.load(name)).ravel()[0])
            if unit.strip().lower() not in _ANGSTROM:
                raise UserError(f"{fields.source}: {name} is '{unit}', but positions must be in Å.")


def _npz(arrays: Arrays) -> _File:
    positions = arrays.check("R", arrays.require("positions", "R", "coords", "positions"), "frames", "atoms", 3)
    numbers = arrays.require("numbers", "z", "nuclear_charges", "numbers")
    arrays.check("z", numbers, *positions.shape[2 - min(numbers.ndim, 2) : 2])
    if not np.isin(numbers, range(119)).all() or not np.all(numbers.max(-1) > 0):
        raise UserError(f"{arrays.source}: z must hold atomic numbers.")
    _refuse_other_units(arrays)
    # A cell is periodic unless pbc says that it is not.
    cells = [name for name in map(arrays.find, CELL_NAMES) if name]
    if (cells := [name for name in cells if not arrays.leave_out(name)]) and arrays.load(cells[0]).any():
        raise UserError(
            f"{arrays.source} has {cells[0]}, but periodic boundaries are not supported. "
            f"If the frames are not periodic, set data.ignore=[{','.join(cells)}]."
        )
    name = _claim_forces(arrays)
    forces = [None] * len(positions) if name is None else arrays.check(name, arrays.load(name), *positions.shape)
    return _File(list(zip(np.broadcast_to(numbers, positions.shape[:2]), positions, forces, strict=True)), arrays, name)


def _extxyz(path: Path, options: Options) -> _File:
    from ase.io.extxyz import read_extxyz

    text = read_text(path).strip() + "\n"
    try:
        images = list(read_extxyz(io.StringIO(text), index=slice(None)))
    except (ValueError, OSError, LookupError, RuntimeError) as error:
        raise UserError(f"{path} cannot be read as extended XYZ: {error}") from None
    # ASE takes an empty line for the end of the file, and says nothing.
    lines = sum(len(atoms) + 2 for atoms in images)
    if not images or lines < text.count("\n"):
        raise UserError(f"{path}, line {lines + 1}: expected the number of atoms in a frame.")

    values = [atoms.info | atoms.arrays | getattr(atoms.calc, "results", {}) for atoms in images]
    names = dict.fromkeys(name for frame in values for name in frame if name not in ("numbers", "positions"))

    def of_frames(name: str) -> np.ndarray:
        given = [frame.get(name, "") for frame in values]
        return np.array(given if all(isinstance(value, bool | np.bool_) for value in given) else list(map(str, given)))

    fields = Arrays(str(path), names, of_frames, options)
    _refuse_other_units(fields)
    name, frames = _claim_forces(fields), []
    for number, (atoms, frame) in enumerate(zip(images, values, strict=True), 1):
        forces = frame.get(name) if name else None
        if atoms.pbc.any():
            raise UserError(f"{path}, frame {number}: periodic boundaries are not supported.")
        if forces is not None and (np.shape(forces) != atoms.positions.shape or forces.dtype.kind not in "if"):
            raise UserError(f"{path}, frame {number}: {name} must be three numbers for each atom.")
        if not np.isfinite(atoms.positions).all() or (forces is not None and not np.isfinite(forces).all()):
            raise UserError(f"{path}, frame {number}: a position or force is NaN or infinite.")
        frames.append((atoms.numbers, atoms.positions, forces))

    _, comment, atom, *_ = [*text.split("\n", 3), "", ""]
    if "Properties" in comment or len(atom.split()) <= 4:
        return _File(frames, fields, name)
    options.reading.unused.append("the columns after the positions")
    cause = (
        "the comment line lacks Properties=, so the columns after the positions have no names. "
        "If they are forces, add Properties=species:S:1:pos:R:3:forces:R:3 to it in each frame."
    )
    return _File(frames, fields, name, cause)
