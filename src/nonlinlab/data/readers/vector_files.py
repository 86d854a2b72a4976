"""`data=vectors`, and the files and axes that `data=beamforming` shares with it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nonlinlab.data.datasets.vectors import Vectors
from nonlinlab.data.readers.array_files import open_arrays
from nonlinlab.data.readers.arrays import Arrays
from nonlinlab.data.readers.marks import read_split
from nonlinlab.data.readers.options import Options
from nonlinlab.errors import UserError, listed

_AXES = {"samples": 0, "components": 1, "antennas": 1, "vectors": 2, "users": 2}


def read_vectors(
    path: str, task: str = "auto", axes: Sequence[str] | None = None, homogeneous: bool = False, **choices: Any
) -> Vectors:
    """A file with `x`, and optionally `y`, `ids` and a split. The options are the keys of `data=vectors`."""
    options = Options.without(("directed",), task=task, **choices)
    arrays = open_arrays(Path(path).expanduser(), options)
    x, blocks = vectors_in(arrays, arrays.demand("x", "x"), axes)
    data = Vectors(x, arrays.ids(len(x)), source=path, homogeneous=homogeneous, blocks=blocks)
    names = arrays.label_names("y")
    if any(arrays.load(name).ndim > 2 for name in names):
        if task in ("classification", "multilabel") or options.classes or options.unlabelled or options.positive:
            raise UserError(f"{path}: {listed(names)} holds vectors, which cannot be classes or be unlabelled.")
        parts = ((name, vectors_in(arrays, name, axes)[0]) for name in names)
        data.y = np.concatenate([arrays.check(n, y, *x.shape[:2], "outputs", complex_ok=True) for n, y in parts], 2)
        options.reading.target = listed(names)
    elif any(map(np.iscomplexobj, (targets := {name: arrays.for_each(name, len(x)) for name in names}).values())):
        raise UserError(
            f"{path}: y holds complex scalars. Give real and imaginary parts as two outputs, "
            "or vectors as [samples, n, outputs]."
        )
    else:
        data.labels = arrays.labels(targets)
    for name in filter(None, (arrays.claim(None, name) for name in options.scalars)):
        options.says("scalars", name)
        data.scalars[name] = one_for_each(arrays, name, len(x))
    return completed(data, arrays)


def completed(data: Vectors, arrays: Arrays) -> Vectors:
    data.groups, data.split = arrays.groups(len(data)), read_split(arrays, len(data))
    data.reading = arrays.options.close(arrays.source, arrays.unused())
    return data


def one_for_each(arrays: Arrays, name: str, count: int) -> np.ndarray:
    array = arrays.for_each(name, count)
    return arrays.check(name, array.ravel() if array.size == count else array, count).astype(float)


def vectors_in(arrays: Arrays, name: str, axes: Sequence[str] | None) -> tuple[np.ndarray, np.ndarray | None]:
    """[samples, n, vectors]; and if several axes make the samples, each one's place along the first."""
    array = arrays.load(name)
    if axes is None:
        return arrays.check(name, array, "samples", "n", "channels", complex_ok=True), None
    if not isinstance(axes, list | tuple) or not all(axis in _AXES for axis in axes):
        raise UserError(f"data.axes must be a list of these words: {', '.join(_AXES)}. It is {axes}.")
    roles = np.array([_AXES[axis] for axis in axes])
    if not {0, 1} <= {*roles}:
        raise UserError("data.axes must name the samples, and the components or antennas.")
    arrays.check(name, array, *axes, complex_ok=True)
    shape = np.array(array.shape)
    merged = array.transpose(roles.argsort(stable=True)).reshape([shape[roles == role].prod() for role in range(3)])
    first, *others = shape[roles == 0]
    return np.ascontiguousarray(merged), np.arange(first).repeat(len(merged) // first) if others else None
