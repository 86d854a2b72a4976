"""Dropout in one pass. The mask is a function of a seed and the entry's place, so it is never stored."""

import numpy as np
from numba import prange
from torch import Tensor

from nonlinlab.linalg.cpu.compilation import array, helper
from nonlinlab.linalg.cpu.threads import threaded


def drop(x: Tensor, chance: float, seed: int) -> Tensor:
    out = x.new_empty(x.shape)
    key = np.array([seed, int(chance * 2**64)], np.uint64)
    _drop(array(x).reshape(-1), key, np.array([1 / (1 - chance)], array(out).dtype), array(out).reshape(-1))
    return out


@helper
def _splitmix64(seed: np.uint64, place: np.uint64) -> np.uint64:
    """The generator of Steele, Lea and Flood, 2014, which can give its numbers in any order."""
    z = seed + place * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@threaded
def _drop(_: int, x: np.ndarray, key: np.ndarray, gain: np.ndarray, out: np.ndarray) -> None:
    seed, threshold, kept, dropped = key[0], key[1], gain[0], x.dtype.type(0)
    for i in prange(len(x)):
        out[i] = x[i] * (kept if _splitmix64(seed, np.uint64(i)) >= threshold else dropped)
