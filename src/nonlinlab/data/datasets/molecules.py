"""Frames of atoms, with any of their energies, forces and stress."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch

from nonlinlab.data.batch import MAIN, Batch
from nonlinlab.data.datasets import signatures
from nonlinlab.data.datasets.bounds import Measured
from nonlinlab.data.datasets.dataset import Collate, Dataset, Spec, Split, gather
from nonlinlab.data.datasets.frames import PROPERTIES, Frames
from nonlinlab.data.datasets.reference_energies import fit_references, lone_energies
from nonlinlab.data.readers.options import Reading
from nonlinlab.errors import UserError
from nonlinlab.linalg.segments import Segments
from nonlinlab.nn.atomistic.neighbours import pairs_within
from nonlinlab.nn.atomistic.surroundings import DIMENSION, RADIUS, environment_channels

_SHORTEST = "the shortest distance between two atoms"
_LEAST_DISTANCE = 1e-3  # Å; nearer atoms are one that is listed twice
_LEAST_USUAL_DISTANCE = 0.3  # Å; the shortest bond has 0.74
_SAMPLED_FRAMES = 100
_MOST_ATOMS_OF_FORMAT_1 = 200


@dataclass
class Molecules(Dataset):
    frames: Frames
    files: list[tuple[str, int]]  # the data's, then any of test frames, each with its number of frames
    names: dict[str, str]  # of each property in the files
    lacking: str  # what to say of a frame that has no property
    is_in_doubt: bool = False  # there are no forces, but something that may be them
    energy_unit: str = ""  # eV, unless it is unknown
    split: Split | list[Split] | None = None
    reading: Reading = field(default_factory=Reading)
    domain = "molecules"

    def __post_init__(self) -> None:
        self.ids = np.arange(len(self.frames.sizes))

    @property
    def is_left_out(self) -> np.ndarray:
        """An isolated atom is there for its energy."""
        return self.frames.is_isolated & (self.frames.has["energy"] | ~self.frames.has["forces"])

    def contents(self) -> Iterator[np.ndarray | None]:
        frames = self.frames
        has_more = frames.pbc.any() or frames.has["energy"].any() or frames.sizes.max() > _MOST_ATOMS_OF_FORMAT_1
        if has_more:
            yield from (frames.sizes, frames.numbers, frames.positions, frames.cells, frames.pbc)
            yield from (frames.forces, frames.energy, frames.stress)
        else:  # stored runs know their data by these
            yield from map(frames.padded, (frames.numbers, frames.positions, frames.forces))

    def describe(self, train: np.ndarray, used: np.ndarray | None = None) -> Spec:
        frames, source = self.frames, self.files[0][0]
        self._require_any_of(PROPERTIES)
        distances = self.shortest_distances[train]
        if not (distances < RADIUS).any():
            raise UserError(f"{source}: no two atoms are within {RADIUS:g} Å. Set data.length_unit, if it is not Å.")
        if np.nanmedian(distances) < _LEAST_USUAL_DISTANCE:
            raise UserError(f"{source}: most frames have atoms under 0.3 Å apart. Set data.length_unit.")
        atoms = frames.atoms_of(train)
        species = np.unique(frames.numbers[frames.atoms_of(self.ids[~self.is_left_out] if used is None else used)])
        properties = [name for name in PROPERTIES if frames.has[name][train].any()]
        lone = lone_energies(frames, self.ids[: self.files[0][1]], self.place) if "energy" in properties else {}
        references, spread = fit_references(frames, train, species, np.zeros(len(species)), lone)
        forces = frames.forces[atoms]
        sampled = train[:: -(-len(train) // _SAMPLED_FRAMES)]
        return Spec(
            domain=self.domain,
            target="forces",
            in_channels=environment_channels(len(species)),
            out_channels=1,
            output_scale=[float(np.sqrt(np.nanmean(forces**2)) if "forces" in properties else spread) or 1.0],
            dimension=DIMENSION,
            species=species.tolist(),
            untrained={"species": np.setdiff1d(species, frames.numbers[atoms]).tolist()},
            properties=properties,
            reference_energies=references.tolist(),
            isolated=[number for number in species.tolist() if number in lone],
            neighbours=sum(len(self._pairs(frame)[0]) for frame in sampled) / int(frames.sizes[sampled].sum()),
            energy_unit=self.energy_unit,
        )

    def adapted(self, spec: Spec, train: np.ndarray) -> Spec:
        """Another method of calculation has other reference energies, and perhaps this data has other properties."""
        self.encode(spec)  # which refuses other elements
        if spec.energy_unit and not self.energy_unit:
            raise UserError(
                f"The model of init_from is in eV, but {self.files[0][0]} has no unit. Set data.energy_unit."
            )
        properties = [name for name in PROPERTIES if self.frames.has[name][train].any()]
        species, lone = np.array(spec.species), lone_energies(self.frames, self.ids[: self.files[0][1]], self.place)
        lone = {number: energy for number, energy in lone.items() if number in spec.isolated}
        before = np.array(spec.reference_energies or np.zeros(len(species)))
        if lone or not spec.isolated:  # or the fit would count the binding energy, which the network has learned
            before = fit_references(self.frames, train, species, before, lone)[0]
        return replace(spec, properties=properties, reference_energies=before.tolist())

    def scoring_spec(self, trained: Spec) -> Spec:
        present = [name for name in trained.properties if self.frames.has[name][~self.is_left_out].any()]
        self._require_any_of(trained.properties)
        return replace(trained, properties=present)

    def encode(self, spec: Spec, with_targets: bool = True) -> Collate:
        frames = self.frames
        if with_targets:
            self._require_any_of(PROPERTIES)
        species = spec.species if with_targets else spec.trained_species  # a score shows what they cost
        unseen = ~np.isin(frames.numbers, species) & ~(with_targets & self.is_left_out[frames.owners])
        if unseen.any():
            atom = unseen.argmax()
            raise UserError(f"{self.place(frames.owners[atom])}: {unseen_element(frames.numbers[atom], species)}")
        periodic = {"cell": frames.cells, "pbc": frames.pbc} if frames.pbc.any() or "stress" in spec.properties else {}

        def collate(indices: np.ndarray) -> Batch:
            atoms, ptr = frames.atoms_of(indices), torch.from_numpy(np.r_[0, frames.sizes[indices].cumsum()])
            inputs = gather({"x": frames.positions, "numbers": frames.numbers}, atoms) | gather(periodic, indices)
            targets = gather({MAIN: frames.forces}, atoms)
            targets |= gather({"energy": frames.energy, "stress": frames.stress}, indices)
            segments = Segments(ptr, len(atoms), check=False)
            return Batch(inputs | {"batch": segments}, targets if with_targets else {}, len(indices))

        return collate

    def _require_any_of(self, properties: tuple[str, ...] | list[str]) -> None:
        has_any = np.any([self.frames.has[name] for name in properties], 0)
        if (wrong := ~self.is_left_out & (~has_any | self.is_in_doubt)).any():
            raise UserError(f"{self.place(wrong.argmax())}: {self.lacking}")

    def place(self, frame: int | np.intp) -> str:
        (path, count), (last, _) = self.files[0], self.files[-1]
        return f"{path}, frame {frame + 1}" if frame < count else f"{last}, frame {frame - count + 1}"

    def signatures(self, spec: Spec | None = None) -> np.ndarray:
        """From each atom's element and a number that no move changes, nor wrapping into the cell."""
        atoms = np.column_stack([self.frames.numbers, self._geometry[1]])
        return signatures.pooled(signatures.embed(atoms), self.frames.sizes)[None]

    @property
    def shortest_distances(self) -> np.ndarray:
        """NaN for a single atom."""
        return self._geometry[0]

    @cached_property
    def _geometry(self) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's shortest distance; and each atom's from the centre or, if periodic, a sum over neighbours."""
        frames = self.frames
        shortest, of_atoms = frames.open_distances()
        for frame in np.flatnonzero(frames.pbc.any(1)):
            i, distances = self._pairs(frame)
            weights = np.square(1 - np.square(distances / RADIUS)) * np.sin(4 * distances)  # a shear shows too
            of_atoms[frames.ptr[frame] : frames.ptr[frame + 1]] = np.bincount(i, weights, frames.sizes[frame])
            shortest[frame] = distances.min(initial=RADIUS)
        if (same := shortest < _LEAST_DISTANCE).any():
            raise UserError(f"{self.place(same.argmax())}: two atoms are in the same place.")
        return shortest, of_atoms

    def _pairs(self, frame: int | np.intp) -> tuple[np.ndarray, np.ndarray]:
        frames = self.frames
        positions = frames.positions[frames.ptr[frame] : frames.ptr[frame + 1]]
        try:
            i, distances = pairs_within(RADIUS, positions, frames.cells[frame], frames.pbc[frame], "id")
        except ValueError as error:
            raise UserError(f"{self.place(frame)}: {error}") from None
        return i.astype(np.int64), distances

    def measured(self, spec: Spec | None = None) -> list[Measured]:
        # Bohr, the nearest other unit, makes distances 1.9 times as large.
        distances = np.where(self.frames.is_isolated, np.nan, self.shortest_distances)
        return [Measured([_SHORTEST], distances[:, None], self.place, (1.5, 1.5), " Is it in Å?")]

    def overview(self, spec: Spec) -> dict[str, str]:
        frames = self.frames
        sizes = " to ".join(f"{size:,}" for size in sorted({frames.sizes.min(), frames.sizes.max()}))
        periodic = f", {frames.pbc.any(1).sum():,} of them periodic" * bool(frames.pbc.any())
        elements = _symbols(spec.species)
        if untrained := spec.untrained.get("species"):
            elements += f"; never in training: {_symbols(untrained)}"
        return {
            "samples": f"{len(self):,} frames of {sizes} atoms{periodic}",
            "features": f"positions in Å; elements {elements}",
        }

    def target_in_words(self, spec: Spec, used: np.ndarray) -> str:
        def phrase(kind: str, name: str) -> str:
            count = self.frames.has[kind][used].sum()
            coverage = f" in {count:,} of {len(used):,} frames" * bool(count < len(used))
            unlearned = " (unused, as no training frame has it)" * (kind not in spec.properties)
            return (kind if name == kind else f"{name}: {kind}") + coverage + unlearned

        phrases = [", ".join(phrase(kind, name) for kind, name in self.names.items())]
        phrases += ["in eV" if self.energy_unit else "in their own units"]
        phrases += [f"isolated atoms give the reference energies of {_symbols(spec.isolated)}"] * bool(spec.isolated)
        return "; ".join(phrases)


def _symbols(numbers: list[int]) -> str:
    from ase.data import chemical_symbols

    return ", ".join(chemical_symbols[number] for number in numbers)


def unseen_element(number: int, species: list[int]) -> str:
    return f"{_symbols([number])}, atomic number {number}, was not seen in training, which had {_symbols(species)}."
