"""`data=beamforming`: Rayleigh channels, or those of a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nonlinlab.data.datasets.channels import Channels, mean_powers
from nonlinlab.data.datasets.generators import draw_splits, gaussian
from nonlinlab.data.readers.array_files import open_arrays
from nonlinlab.data.readers.options import Options
from nonlinlab.data.readers.vector_files import completed, one_for_each, vectors_in
from nonlinlab.errors import UserError
from nonlinlab.nn.options import require_counts

_MOST_DECIBELS = 100


def beamforming(
    num_train: int = 20000,
    num_val: int = 1000,
    num_test: int = 2000,
    antennas: int = 8,
    users: int | Sequence[int] = 4,
    snr_db: float | Sequence[float] | str = 10.0,
    seed: int = 0,
    fold: int = 0,
    path: str | None = None,
    axes: Sequence[str] | None = None,
    noise_power: float | None = None,
    **choices: Any,
) -> Channels:
    """The arguments are the keys of `data=beamforming`. A pair is a range, from which each sample draws its value."""
    if noise_power is not None and not (isinstance(noise_power, int | float) and 0 < noise_power < np.inf):
        raise UserError(f"data.noise_power must be a positive number, not {noise_power!r}.")
    options = Options.without(("task", "label", "classes", "unlabelled", "positive", "directed", "scalars"), **choices)
    if path is not None:
        return _read(Path(path).expanduser(), axes, snr_db, noise_power, options)
    fewest, most = _range("users", users)
    require_counts(antennas=antennas, users=fewest)
    require_counts(users=most)
    decibels = _decibels(snr_db if noise_power is None else -10 * float(np.log10(noise_power)))

    def draw(rng: np.random.Generator, count: int) -> tuple[np.ndarray, ...]:
        x, counts = gaussian(rng, count, antennas, most), rng.integers(fewest, most + 1, count)
        return np.where(np.arange(most) < counts[:, None, None], x, 0), rng.uniform(*decibels, count)

    (x, snr), split = draw_splits(draw, num_train, num_val, num_test, seed, fold, 8 * antennas * most)
    # NumPy's power may round differently from Python's, by which stored runs know their data.
    noise = np.full(len(x), 10 ** (-decibels[0] / 10)) if decibels[0] == decibels[1] else 10 ** (-snr / 10)
    return Channels(x, np.arange(len(x)), noise=noise, snr_db=snr, split=split, generated=True)


def _read(path: Path, axes: Sequence[str] | None, snr_db: Any, noise_power: float | None, options: Options) -> Channels:
    arrays = open_arrays(path, options)
    name = arrays.demand("x", "H", "channels", "csi", "x")
    if axes is None:
        raise UserError(
            f"{path}: {name} is {list(arrays.load(name).shape)}. Say what its axes are, "
            "as in data.axes=[samples,antennas,users]."
        )
    x, blocks = vectors_in(arrays, name, axes)
    if not x.any((1, 2)).all():
        raise UserError(f"{path}: sample {x.any((1, 2)).argmin()} of {name} is all zeros, so it has no user.")
    powers = mean_powers(x)
    if noise_power is not None:
        snr = 10 * np.log10(powers / noise_power)
    elif isinstance(snr_db, str):
        snr = one_for_each(arrays, arrays.demand(None, snr_db), len(x))
    else:
        snr = np.random.default_rng(0).uniform(*_decibels(snr_db), len(x))
    _decibels([float(snr.min()), float(snr.max())])
    noise = powers * 10 ** (-snr / 10) if noise_power is None else np.full(len(x), float(noise_power))
    data = Channels(x, arrays.ids(len(x)), noise=noise, snr_db=snr, source=str(path), blocks=blocks)
    completed(data, arrays)
    return data


def _decibels(snr_db: Any) -> tuple[float, float]:
    low, high = map(float, _range("snr_db", snr_db))
    if not -_MOST_DECIBELS <= low <= high <= _MOST_DECIBELS:
        raise UserError(f"The SNR must be within ±{_MOST_DECIBELS} dB, but is {low:.3g} to {high:.3g}.")
    return low, high


def _range(key: str, value: Any) -> tuple[Any, Any]:
    ends = tuple(value) if isinstance(value, list | tuple) else (value, value)
    are_numbers = all(isinstance(end, int | float) and not isinstance(end, bool) for end in ends)
    if len(ends) != 2 or not are_numbers or not ends[0] <= ends[1]:
        raise UserError(f"data.{key} must be a number, or a range such as [2,8], not {value!r}.")
    return ends[0], ends[1]
