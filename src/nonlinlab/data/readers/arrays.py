"""Named arrays, such as those of an npz file."""

import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from nonlinlab.data.datasets.targets import Labels, label_columns
from nonlinlab.data.limits import require_memory
from nonlinlab.data.readers.options import Options
from nonlinlab.data.tables.columns import Column, decoded
from nonlinlab.data.tables.fields import Fields
from nonlinlab.errors import UserError


class Arrays(Fields):
    noun = "array"

    def __init__(self, source: str, names: Iterable[str], load: Callable[[str], np.ndarray], options: Options) -> None:
        super().__init__(source, names, options)
        self.load = load

    def get(self, role: str | None, *usual: str) -> np.ndarray | None:
        name = self.claim(role, *usual)
        return None if name is None else self.load(name)

    def require(self, role: str | None, *usual: str) -> np.ndarray:
        return self.load(self.demand(role, *usual))

    def check(self, name: str, array: np.ndarray, *shape: int | str, complex_ok: bool = False) -> np.ndarray:
        """The array, if it is finite and has the shape; a string stands for any size."""
        sizes = zip(array.shape, shape, strict=False)
        if array.ndim != len(shape) or array.size == 0 or any(isinstance(b, int) and a != b for a, b in sizes):
            raise UserError(f"{self.source}: {name} must be [{', '.join(map(str, shape))}], not {list(array.shape)}.")
        if array.dtype.kind not in "biuf" + "c" * complex_ok:
            kind = "numbers" if complex_ok else "real numbers"
            raise UserError(f"{self.source}: {name} must hold {kind}, not {array.dtype}.")
        wrong = ~np.isfinite(array)
        if wrong.any():
            place = np.unravel_index(wrong.argmax(), array.shape)
            raise UserError(f"{self.source}: {name}[{', '.join(map(str, place))}] is NaN or infinite.")
        return array

    def indices(self, name: str, array: np.ndarray, count: int | np.ndarray) -> np.ndarray:
        """The array, if it holds whole numbers from 0 to below `count`."""
        wrong = (self.check(name, array, *array.shape) < 0) | (array >= count) | (array % 1 != 0)
        if wrong.any():
            place = np.unravel_index(wrong.argmax(), array.shape)
            last = np.broadcast_to(count, array.shape)[place] - 1
            raise UserError(f"{self.source}: row {place[0] + 1} of {name} has {array[place]}, not one of 0 to {last}.")
        return array.astype(np.int64)

    def for_each(self, name: str, count: int) -> np.ndarray:
        """An array with an entry for each of `count` samples."""
        array = self.load(name)
        if array.shape[:1] != (count,):
            raise UserError(f"{self.source}: {name} must have {count} entries, not shape {list(array.shape)}.")
        return array

    def columns(self, name: str, count: int) -> list[Column]:
        array = self.load(name)
        if array.ndim not in (1, 2) or count not in array.shape:
            raise UserError(f"{self.source}: {name} must have {count} entries, not shape {list(array.shape)}.")
        rows = array.reshape(count, -1).T if len(array) == count else array
        return [Column.of(row, self.source, name) for row in rows]

    def ids(self, count: int) -> np.ndarray:
        name = self.claim("id", "ids", "id")
        if name is None:
            return np.arange(count)
        ids = self.for_each(name, count)
        if ids.size != count:
            raise UserError(f"{self.source}: {name} must hold one id for each sample, not shape {list(ids.shape)}.")
        return decoded(ids).ravel()

    def targets(self, count: int, *usual: str) -> dict[str, np.ndarray]:
        return {name: self.for_each(name, count) for name in self.label_names(*usual)}

    def label_names(self, *usual: str) -> list[str]:
        """The arrays that hold the labels. A run that was trained on a table has left names that no array has."""
        names = self.claim_labels(*usual)
        if not names and set(self.options.label) <= set(self.options.inherited or ()):
            names = list(filter(None, [self.claim(None, *usual)]))
        return names

    def labels(self, targets: dict[str, np.ndarray]) -> Labels | None:
        named = len(targets) > 1
        columns = [c for name, y in targets.items() for c in label_columns(y, self.source, name if named else None)]
        return Labels.read(columns, self.options, list(targets)) if columns else None


def open_npz(path: Path, options: Options) -> Arrays:
    """Pickled arrays are never loaded."""
    try:
        with zipfile.ZipFile(path) as archive:
            require_memory(4 * sum(entry.file_size for entry in archive.infolist()), f"Reading {path}")
            names = [name.removesuffix(".npy") for name in archive.namelist()]
    except (zipfile.BadZipFile, OSError) as error:
        raise UserError(f"{path} cannot be read as an npz file: {error}") from None

    def load(name: str) -> np.ndarray:
        try:
            with np.load(path, allow_pickle=False) as archive:
                return np.asarray(archive[name])
        except (ValueError, zipfile.BadZipFile, MemoryError) as error:
            raise UserError(f"{path}: {name} cannot be read as a plain array: {error}") from None

    return Arrays(str(path), names, load, options)
