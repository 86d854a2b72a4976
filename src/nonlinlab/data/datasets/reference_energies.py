"""An energy for each element, which leaves a network only the small rest to learn."""

from collections.abc import Callable

import numpy as np

from nonlinlab.data.datasets.frames import Frames
from nonlinlab.errors import UserError


def lone_energies(frames: Frames, among: np.ndarray, place: Callable[[int], str]) -> dict[int, float]:
    """Those of the isolated atoms, by atomic number."""
    energies: dict[int, float] = {}
    for frame in among[(frames.is_isolated & frames.has["energy"])[among]].tolist():
        energy = float(frames.energy[frame])
        earlier = energies.setdefault(int(frames.numbers[frames.ptr[frame]]), energy)
        if not np.isclose(earlier, energy, rtol=0, atol=1e-6):
            raise UserError(f"{place(frame)}: this isolated atom has the energy {energy}, but another {earlier}.")
    return energies


def fit_references(
    frames: Frames, train: np.ndarray, species: np.ndarray, start: np.ndarray, lone: dict[int, float]
) -> tuple[np.ndarray, float]:
    """The `lone` energies, and for the other `species` the least change to `start` that best fits the energy an atom.

    Also gives the size of an atom's share of what no choice of references explains.
    """
    references = np.array([lone.get(number, value) for number, value in zip(species.tolist(), start, strict=True)])
    known = train[frames.has["energy"][train]]
    if not len(known):
        return references, 0.0
    sizes, counts = frames.sizes[known], np.zeros((len(known), len(species)))
    kinds = np.searchsorted(species, frames.numbers[frames.atoms_of(known)])
    np.add.at(counts, (np.repeat(np.arange(len(known)), sizes), kinds), 1)
    shares, rest = counts / sizes[:, None], (frames.energy[known] - counts @ references) / sizes
    is_free = ~np.isin(species, list(lone))
    references[is_free] += np.linalg.lstsq(shares[:, is_free], rest, rcond=1e-8)[0]
    unexplained = rest - shares @ np.linalg.lstsq(shares, rest, rcond=1e-8)[0]
    return references, float(np.sqrt(np.mean(unexplained**2 * sizes)))
