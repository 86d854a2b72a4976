"""Named arrays from NumPy's and MATLAB's files."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from nonlinlab.data.limits import require_memory
from nonlinlab.data.readers.arrays import Arrays, open_npz
from nonlinlab.data.readers.options import Options
from nonlinlab.errors import UserError

_Contents = tuple[list[str], Callable[[str], np.ndarray]]
_UNREADABLE = (ValueError, TypeError, OSError, EOFError, LookupError, AttributeError, MemoryError)


def open_arrays(path: Path, options: Options) -> Arrays:
    """An npz or MATLAB file; an npy file, whose array is `x`; or a folder of npy files, each named by its own."""
    suffix = path.suffix.lower()
    arrays = _open_other(path, options) if path.is_dir() or suffix in (".npy", ".mat") else open_npz(path, options)
    arrays.load = cache(arrays.load)  # a reader looks at an array's axes before it takes the array
    return arrays


def _open_other(path: Path, options: Options) -> Arrays:
    names, read = _matlab(path) if path.suffix.lower() == ".mat" else _npy(path)

    def load(name: str) -> np.ndarray:
        try:
            return read(name)
        except _UNREADABLE as error:
            raise UserError(f"{path}: {name} cannot be read as a plain array: {error}") from None

    return Arrays(str(path), names, load, options)


def _npy(path: Path) -> _Contents:
    files = {file.stem: file for file in sorted(path.glob("*.npy"))} if path.is_dir() else {"x": path}
    require_memory(4.0 * sum(file.stat().st_size for file in files.values()), f"Reading {path}")
    return list(files), lambda name: np.asarray(np.load(files[name], allow_pickle=False))


def _matlab(path: Path) -> _Contents:
    from scipy.io import loadmat, matlab, whosmat

    try:
        if matlab.matfile_version(str(path))[0] == 2:
            return _matlab_hdf5(path)
        shapes = {name: shape for name, shape, _ in whosmat(path)}
    except (*_UNREADABLE, matlab.MatReadError) as error:
        raise UserError(f"{path} cannot be read as a MATLAB file: {error}") from None

    def read(name: str) -> np.ndarray:
        require_memory(64 * np.prod(shapes[name], dtype=float), f"Reading {name} of {path}")
        array = loadmat(path, variable_names=[name])[name]
        if array.dtype == object:  # a cell array, of text if it is to be of any use
            array = np.array([str(cell.item()) if cell.size else "" for cell in array.ravel()])
        return _flat_if_a_list(np.char.strip(array) if array.dtype.kind == "U" else array)

    return list(shapes), read


def _matlab_hdf5(path: Path) -> _Contents:
    """Version 7.3."""
    import h5py

    with h5py.File(path) as file:
        names = [name for name in file if not name.startswith("#")]

    def read(name: str) -> np.ndarray:
        with h5py.File(path) as file:
            stored = file[name]
            if stored.attrs["MATLAB_class"] in (b"cell", b"char", b"string", b"struct") or stored.external:
                raise TypeError("in a file of version 7.3, only numbers are read. Save it with -v7")
            require_memory(4.0 * stored.nbytes, f"Reading {name} of {path}")
            array = stored[()].T
            is_logical = stored.attrs["MATLAB_class"] == b"logical"
        array = array["real"] + 1j * array["imag"] if array.dtype.names else array
        return _flat_if_a_list(array.astype(bool) if is_logical else array)

    return names, read


def _flat_if_a_list(array: np.ndarray) -> np.ndarray:
    """MATLAB has no arrays of one axis."""
    return array.ravel() if array.ndim == 2 and 1 in array.shape else array
