"""npz files."""

import zipfile
from pathlib import Path

import numpy as np

from nonlinlab.data.limits import require_memory
from nonlinlab.errors import UserError


class Arrays:
    """The arrays of an npz file, by name in any letter case. Pickled arrays are never loaded."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with zipfile.ZipFile(path) as archive:
                require_memory(4 * sum(entry.file_size for entry in archive.infolist()), f"Reading {path}")
                self.keys = [name.removesuffix(".npy") for name in archive.namelist()]
        except (zipfile.BadZipFile, OSError) as error:
            raise UserError(f"{path} cannot be read as an npz file: {error}") from None

    def get(self, *names: str) -> np.ndarray | None:
        found = [key for name in names for key in sorted(self.keys, key=name.__ne__) if key.lower() == name.lower()]
        if not found:
            return None
        try:
            with np.load(self.path, allow_pickle=False) as archive:
                return archive[found[0]]
        except (ValueError, zipfile.BadZipFile, MemoryError) as error:
            raise UserError(f"{self.path}: {found[0]} cannot be read as a plain array: {error}") from None

    def require(self, *names: str) -> np.ndarray:
        array = self.get(*names)
        if array is None:
            raise UserError(f"{self.path} has no array named {names[0]}. It has: {', '.join(self.keys) or 'none'}.")
        return array

    def check(self, name: str, array: np.ndarray, *shape: int | str, complex_ok: bool = False) -> np.ndarray:
        """The array, if it is finite and has the shape; a string stands for any size."""
        sizes = zip(array.shape, shape, strict=False)
        if array.ndim != len(shape) or array.size == 0 or any(isinstance(b, int) and a != b for a, b in sizes):
            raise UserError(f"{self.path}: {name} must be [{', '.join(map(str, shape))}], not {list(array.shape)}.")
        if array.dtype.kind not in "biuf" + "c" * complex_ok:
            raise UserError(f"{self.path}: {name} must hold {'' if complex_ok else 'real '}numbers, not {array.dtype}.")
        wrong = ~np.isfinite(array)
        if wrong.any():
            place = np.unravel_index(wrong.argmax(), array.shape)
            raise UserError(f"{self.path}: {name}[{', '.join(map(str, place))}] is NaN or infinite.")
        return array

    def for_each(self, count: int, *names: str) -> np.ndarray | None:
        """An optional array with an entry for each of `count` samples."""
        array = self.get(*names)
        if array is not None and array.shape[:1] != (count,):
            raise UserError(f"{self.path}: {names[0]} must have {count} entries, not shape {list(array.shape)}.")
        return array
