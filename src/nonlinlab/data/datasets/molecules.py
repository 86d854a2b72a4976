"""Frames of atoms with their forces."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch

from nonlinlab.data.batch import MAIN, Batch
from nonlinlab.data.datasets import signatures
from nonlinlab.data.datasets.bounds import Measured
from nonlinlab.data.datasets.dataset import Collate, Dataset, Spec, Split, gather
from nonlinlab.data.readers.options import Reading
from nonlinlab.errors import UserError
from nonlinlab.nn.atomistic.force_field import CUTOFF, DIMENSION, environment_channels

_SHORTEST = "the shortest distance between two atoms"


@dataclass
class Molecules(Dataset):
    """Frames padded to the largest with atomic number 0."""

    numbers: np.ndarray  # [frames, atoms]
    positions: np.ndarray  # [frames, atoms, 3]
    forces: np.ndarray  # NaN in a frame that has none
    files: list[tuple[str, int]]  # the data's, then any of test frames, each with its number of frames
    no_forces: str  # what to say of a frame that has none
    split: Split | list[Split] | None = None
    reading: Reading = field(default_factory=Reading)
    domain = "molecules"

    def __post_init__(self) -> None:
        self.ids, self.sizes = np.arange(len(self.numbers)), (self.numbers > 0).sum(1)
        self.lacks_forces = np.isnan(self.forces).any((1, 2))

    @property
    def is_left_out(self) -> np.ndarray:
        """An isolated atom without forces is there for its energy."""
        return self.lacks_forces & (self.sizes == 1)

    def contents(self) -> Iterator[np.ndarray | None]:
        yield from (self.numbers, self.positions, self.forces)

    def describe(self, train: np.ndarray, used: np.ndarray | None = None) -> Spec:
        self._require_forces()
        numbers = self.numbers[~self.is_left_out if used is None else used]
        if not (self.shortest_distances[train] < CUTOFF).any():
            raise UserError(f"{self.files[0][0]}: no two atoms are within {CUTOFF:g} Å. Positions must be in Å.")
        species = np.unique(numbers[numbers > 0]).tolist()
        size = np.sqrt(np.square(self.forces[train][self.numbers[train] > 0]).mean())
        return Spec(
            domain=self.domain,
            target="forces",
            in_channels=environment_channels(len(species)),
            out_channels=1,
            output_scale=[float(size) or 1.0],
            dimension=DIMENSION,
            species=species,
            untrained={"species": np.setdiff1d(species, self.numbers[train]).tolist()},
        )

    def encode(self, spec: Spec, with_targets: bool = True) -> Collate:
        if with_targets:
            self._require_forces()
        species = spec.species if with_targets else spec.trained_species  # a score shows what they cost
        unseen = ~np.isin(self.numbers, [0, *species]) & ~(with_targets & self.is_left_out[:, None])
        if unseen.any():
            frame, atom = np.argwhere(unseen)[0]
            raise UserError(f"{self.place(frame)}: {unseen_element(self.numbers[frame, atom], species)}")

        def collate(indices: np.ndarray) -> Batch:
            targets = gather({MAIN: self.forces if with_targets else None}, indices)
            # Finding the atoms among the padding would make a GPU wait.
            targets["atoms"] = torch.from_numpy(np.flatnonzero(self.numbers[indices]))
            return Batch(gather({"x": self._centred, "numbers": self.numbers}, indices), targets, len(indices))

        return collate

    @cached_property
    def _centred(self) -> np.ndarray:
        """Centred in float64, a molecule far from the origin keeps its digits in float32."""
        present = (self.numbers > 0)[..., None]
        return self.positions - (self.positions * present).sum(1, keepdims=True) / self.sizes[:, None, None]

    def _require_forces(self) -> None:
        if (wrong := self.lacks_forces & ~self.is_left_out).any():
            raise UserError(f"{self.place(wrong.argmax())}: {self.no_forces}")

    def place(self, frame: int | np.intp) -> str:
        (path, count), (last, _) = self.files[0], self.files[-1]
        return f"{path}, frame {frame + 1}" if frame < count else f"{last}, frame {frame - count + 1}"

    def signatures(self, spec: Spec | None = None) -> np.ndarray:
        """From each atom's element and distance from the centre, so that a frame that was moved is the same."""
        present = self.numbers > 0
        atoms = np.column_stack([self.numbers[present], np.linalg.norm(self._centred[present], axis=1)])
        return signatures.pooled(signatures.embed(atoms), self.sizes)[None]

    @cached_property
    def shortest_distances(self) -> np.ndarray:
        """NaN for a single atom."""
        positions = np.where((self.numbers > 0)[..., None], self.positions, np.nan)
        shortest = np.full(len(self), np.nan)
        for atom in range(1, positions.shape[1]):
            squares = np.square(positions[:, :atom] - positions[:, atom, None]).sum(2)
            shortest = np.fmin(shortest, np.fmin.reduce(squares, 1))
        return np.sqrt(shortest)

    def measured(self, spec: Spec | None = None) -> list[Measured]:
        # Bohr, the nearest other unit, makes distances 1.9 times as large.
        return [Measured([_SHORTEST], self.shortest_distances[:, None], self.place, (1.5, 1.5), " Is it in Å?")]

    def overview(self, spec: Spec) -> dict[str, str]:
        from ase.data import chemical_symbols

        sizes = " to ".join(map(str, sorted({self.sizes.min(), self.sizes.max()})))
        elements = ", ".join(chemical_symbols[number] for number in spec.species)
        if untrained := spec.untrained.get("species"):
            elements += f"; never in training: {', '.join(chemical_symbols[number] for number in untrained)}"
        return {"samples": f"{len(self):,} frames of {sizes} atoms", "features": f"positions in Å; elements {elements}"}


def unseen_element(number: int, species: list[int]) -> str:
    return f"atomic number {number} was not seen in training, which had {species}."
