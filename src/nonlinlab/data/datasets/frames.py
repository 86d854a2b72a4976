"""Frames of any size, stored one after another."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from nonlinlab.data.datasets.graphs import ranges
from nonlinlab.data.limits import require_memory

PROPERTIES = ("forces", "energy", "stress")


@dataclass(frozen=True)
class Frames:
    """Lengths are in Å. A property is NaN where a frame lacks it."""

    sizes: np.ndarray
    numbers: np.ndarray  # [atoms]
    positions: np.ndarray  # [atoms, 3]
    forces: np.ndarray
    cells: np.ndarray  # [frames, 3, 3]; zeros for an open frame
    pbc: np.ndarray  # [frames, 3]
    energy: np.ndarray
    stress: np.ndarray  # [frames, 3, 3]
    is_isolated: np.ndarray  # a lone atom: open, or in a box and marked so

    @classmethod
    def joined(cls, parts: Sequence["Frames"]) -> "Frames":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @cached_property
    def ptr(self) -> np.ndarray:
        return np.r_[0, self.sizes.cumsum()]

    @cached_property
    def owners(self) -> np.ndarray:
        """Each atom's frame."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def has(self) -> dict[str, np.ndarray]:
        firsts = self.forces[self.ptr[:-1], 0], self.energy, self.stress[:, 0, 0]
        return {name: ~np.isnan(values) for name, values in zip(PROPERTIES, firsts, strict=True)}

    def atoms_of(self, frames: np.ndarray) -> np.ndarray:
        return ranges(self.ptr[frames], self.sizes[frames])

    def padded(self, of_atoms: np.ndarray) -> np.ndarray:
        """[frames, the most atoms, ...], with zeros."""
        shape = len(self.sizes), int(self.sizes.max()), *of_atoms.shape[1:]
        require_memory(2.0 * of_atoms.itemsize * np.prod(shape, dtype=float), "Padding every frame to the largest")
        out = np.zeros(shape, of_atoms.dtype)
        out[np.arange(shape[1]) < self.sizes[:, None]] = of_atoms
        return out

    def open_distances(self) -> tuple[np.ndarray, np.ndarray]:
        """Without regard to cells: each frame's shortest, or NaN, and each atom's from its frame's centre."""
        from scipy.spatial import KDTree  # slow to import

        centres = np.add.reduceat(self.positions, self.ptr[:-1]) / self.sizes[:, None]
        centred = self.positions - centres[self.owners]
        radii = np.linalg.norm(centred, axis=1)
        # A fourth coordinate keeps the frames apart, so that one search serves all.
        points = np.column_stack([centred, self.owners * (3 * radii.max() + 1)])
        nearest = KDTree(points, balanced_tree=False).query(points, k=[2])[0][:, 0]
        return np.where(self.sizes > 1, np.minimum.reduceat(nearest, self.ptr[:-1]), np.nan), radii
