"""Predicted forces, energies and stress as a file."""

import io

import numpy as np

from nonlinlab.data.datasets.frames import Frames


def frames_file(frames: Frames, by_run: dict[str, list[np.ndarray]], suffix: str) -> str | bytes:
    """Each property's mean over the runs, and with several runs its spread."""
    results = {name: np.mean(values, 0) for name, values in by_run.items()}
    results |= {f"{name}_spread": np.std(values, 0, ddof=1) for name, values in by_run.items() if len(values) > 1}
    for name in results.keys() & {"stress", "stress_spread"}:
        results[name][np.linalg.det(frames.cells) == 0] = np.nan
    return _npz(frames, results) if suffix == ".npz" else _extxyz(frames, results)


def _npz(frames: Frames, results: dict[str, np.ndarray]) -> bytes:
    of_atoms = {"forces": "prediction", "forces_spread": "spread"}
    arrays = {of_atoms.get(name, name): frames.padded(x) if name in of_atoms else x for name, x in results.items()}
    buffer = io.BytesIO()
    np.savez(buffer, id=np.arange(len(frames.sizes)), **arrays)  # type: ignore[arg-type]
    return buffer.getvalue()


def _extxyz(frames: Frames, results: dict[str, np.ndarray]) -> str:
    """The input's own values stand beside the predictions, under MACE's names."""
    from ase import Atoms
    from ase.io.extxyz import write_extxyz

    given = {"REF_forces": frames.forces, "REF_energy": frames.energy, "REF_stress": frames.stress}
    text = io.StringIO()
    for frame, rows in enumerate(map(slice, frames.ptr, frames.ptr[1:])):
        atoms = Atoms(frames.numbers[rows], frames.positions[rows], cell=frames.cells[frame], pbc=frames.pbc[frame])
        for name, values in (results | given).items():
            holder, value = (atoms.arrays, values[rows]) if "forces" in name else (atoms.info, values[frame])
            if not np.isnan(value).any():
                holder[name] = value.ravel() if "stress" in name else value
        write_extxyz(text, atoms)
    return text.getvalue()
