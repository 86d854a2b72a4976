"""Frames of atoms with their forces, from extxyz or MD17-style npz."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from nonlinlab.data.arrays import Arrays
from nonlinlab.data.dataset import Batch, Collate, Dataset, Spec, Split
from nonlinlab.data.limits import MOST_ATOMS, require_memory
from nonlinlab.data.splits import consecutive
from nonlinlab.data.tables import read_text
from nonlinlab.errors import UserError
from nonlinlab.nn.force_field import DIMENSION, environment_channels


@dataclass
class Molecules(Dataset):
    """Frames padded to the largest with atomic number 0."""

    numbers: np.ndarray  # [frames, atoms]
    positions: np.ndarray  # [frames, atoms, 3]
    forces: np.ndarray | None
    source: str
    split: Split | None = None
    domain = "molecules"

    def __post_init__(self) -> None:
        self.ids = np.arange(len(self.numbers))

    def contents(self) -> Iterator[np.ndarray | None]:
        yield from (self.numbers, self.positions, self.forces)

    def describe(self, train: np.ndarray) -> Spec:
        species = np.unique(self.numbers[self.numbers > 0]).tolist()
        size = np.sqrt(np.square(self._require_forces()[train][self.numbers[train] > 0]).mean())
        return Spec(
            domain=self.domain,
            target="forces",
            in_channels=environment_channels(len(species)),
            out_channels=1,
            output_scale=[float(size) or 1.0],
            dimension=DIMENSION,
            species=species,
        )

    def encode(self, spec: Spec, with_targets: bool = True) -> Collate:
        if unseen := sorted(set(np.unique(self.numbers).tolist()) - {0, *spec.species}):
            raise UserError(
                f"{self.source}: atomic number {unseen[0]} was not seen in training, which had {spec.species}."
            )
        forces = self._require_forces() if with_targets else None
        present = (self.numbers > 0)[..., None]
        # Centred in float64, a molecule far from the origin keeps its digits in float32.
        centred = self.positions - (self.positions * present).sum(1, keepdims=True) / present.sum(1, keepdims=True)

        def collate(indices: np.ndarray) -> Batch:
            target = None if forces is None else torch.from_numpy(forces[indices])
            context = {"numbers": torch.from_numpy(self.numbers[indices])}
            return Batch(torch.from_numpy(centred[indices]), context, target, len(indices))

        return collate

    def _require_forces(self) -> np.ndarray:
        if self.forces is None:
            raise UserError(f"{self.source} lacks forces: an array F in npz, or a forces column in every extxyz frame.")
        return self.forces


Frames = list[tuple[np.ndarray, np.ndarray, np.ndarray | None]]


def read_molecules(path: str, test_path: str | None = None) -> Molecules:
    """With `test_path`, that file is the test split and `path` gives the training and validation frames."""
    frames = _frames(Path(path))
    split = None
    if test_path is not None:
        held_out = _frames(Path(test_path))
        frames, split = frames + held_out, consecutive(len(frames), 0, len(held_out))
    sizes = np.array([len(numbers) for numbers, _, _ in frames])
    if not 1 <= sizes.min() <= sizes.max() <= MOST_ATOMS:
        raise UserError(f"{path}: frames have {sizes.min()} to {sizes.max()} atoms; the limits are 1 and {MOST_ATOMS}.")
    require_memory(200.0 * len(frames) * sizes.max(), f"The frames of {path}")
    present = np.arange(sizes.max()) < sizes[:, None]

    def padded(parts: tuple[np.ndarray, ...], dtype: type) -> np.ndarray:
        out = np.zeros((*present.shape, *parts[0].shape[1:]), dtype)
        out[present] = np.concatenate(parts)
        return out

    numbers, positions, forces = zip(*frames, strict=True)
    known = None if any(part is None for part in forces) else padded(forces, np.float64)
    source = path if test_path is None else f"{path} or {test_path}"
    return Molecules(padded(numbers, np.int64), padded(positions, np.float64), known, source, split)


def _frames(path: Path) -> Frames:
    if not path.is_file():
        raise UserError(f"{path} is not a file.")
    return _npz(Arrays(path)) if path.suffix.lower() == ".npz" else _extxyz(path)


def _npz(arrays: Arrays) -> Frames:
    positions = arrays.check("R", arrays.require("R", "coords", "positions"), "frames", "atoms", 3)
    numbers, forces = arrays.require("z", "nuclear_charges", "numbers"), arrays.get("F", "forces")
    arrays.check("z", numbers, *positions.shape[2 - min(numbers.ndim, 2) : 2])
    if not np.isin(numbers, range(119)).all() or not np.all(numbers.max(-1) > 0):
        raise UserError(f"{arrays.path}: z must hold atomic numbers.")
    known = [None] * len(positions) if forces is None else arrays.check("F", forces, *positions.shape)
    return list(zip(np.broadcast_to(numbers, positions.shape[:2]), positions, known, strict=True))


def _extxyz(path: Path) -> Frames:
    from ase.io.extxyz import read_extxyz

    stream = io.StringIO(read_text(path).strip() + "\n")
    try:
        images = list(read_extxyz(stream, index=slice(None)))
    except (ValueError, OSError, LookupError, RuntimeError) as error:
        raise UserError(f"{path} cannot be read as extended XYZ: {error}") from None
    # ASE takes an empty line for the end of the file, and says nothing.
    lines = sum(len(atoms) + 2 for atoms in images)
    if not images or lines < stream.getvalue().count("\n"):
        raise UserError(f"{path}, line {lines + 1}: expected the number of atoms in a frame.")
    frames: Frames = []
    for number, atoms in enumerate(images, 1):
        columns = {key.lower(): value for key, value in (atoms.arrays | getattr(atoms.calc, "results", {})).items()}
        forces = next((columns[key] for key in ("forces", "force", "ref_forces") if key in columns), None)
        if atoms.pbc.any():
            raise UserError(f"{path}, frame {number}: periodic boundaries are not supported.")
        if not np.isfinite(atoms.positions).all() or (forces is not None and not np.isfinite(forces).all()):
            raise UserError(f"{path}, frame {number}: a position or force is NaN or infinite.")
        frames.append((atoms.numbers, atoms.positions, forces))
    return frames
