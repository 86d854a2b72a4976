"""Layer normalisation, and the product of a row's two halves, each in one pass over the rows."""

import numpy as np
from numba import prange
from torch import Tensor

from nonlinlab.linalg.cpu.compilation import array, helper
from nonlinlab.linalg.cpu.simd import LANES, load, splat, total
from nonlinlab.linalg.cpu.threads import threaded

EPS = 1e-5


def standardise(z: Tensor) -> tuple[Tensor, Tensor]:
    """With the factor by which each centred row was multiplied."""
    results = z.new_empty(z.shape), z.new_empty(len(z))
    _standardise(*map(array, (z, *results)))
    return results


def standardise_backward(grad: Tensor, standardised: Tensor, scale: Tensor) -> Tensor:
    """In the place of `grad`, which must be contiguous."""
    _standardise_backward(*map(array, (grad, standardised, scale)))
    return grad


def multiply(mapped: Tensor, bias: Tensor) -> Tensor:
    out = mapped.new_empty(len(mapped), len(bias) // 2)
    _multiply(*map(array, (mapped, bias.reshape(2, -1), out)))
    return out


def multiply_backward(grad: Tensor, mapped: Tensor, bias: Tensor) -> Tensor:
    out = mapped.new_empty(mapped.shape)
    _multiply_backward(*map(array, (grad, mapped, bias.reshape(2, -1), out)))
    return out


@helper
def _means(x: np.ndarray, y: np.ndarray, row: int) -> tuple[float, float]:
    """Of x and of x ⊙ y along a row, in float64."""
    width, sums, products = x.shape[1], splat(0.0), splat(0.0)
    for j in range(0, width - LANES + 1, LANES):
        sums += load(x, row, j)
        products += load(x, row, j) * load(y, row, j)
    first, second = total(sums), total(products)
    for j in range(width & -LANES, width):
        first, second = first + x[row, j], second + np.float64(x[row, j]) * y[row, j]
    return first / width, second / width


@threaded
def _standardise(_: int, z: np.ndarray, out: np.ndarray, scale: np.ndarray) -> None:
    for i in prange(len(z)):
        mean, square = _means(z, z, i)
        centre, factor = z.dtype.type(mean), z.dtype.type(1 / np.sqrt(abs(square - mean * mean) + EPS))
        scale[i] = factor
        for j in range(z.shape[1]):
            out[i, j] = (z[i, j] - centre) * factor


@threaded
def _standardise_backward(_: int, grad: np.ndarray, standardised: np.ndarray, scale: np.ndarray) -> None:
    for i in prange(len(grad)):
        means = _means(grad, standardised, i)
        mean, along, factor = grad.dtype.type(means[0]), grad.dtype.type(means[1]), scale[i]
        for j in range(grad.shape[1]):
            grad[i, j] = (grad[i, j] - mean - along * standardised[i, j]) * factor


@threaded
def _multiply(_: int, mapped: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    halves = mapped.reshape(len(out), 2, out.shape[1])
    for i in prange(len(out)):
        for j in range(out.shape[1]):
            out[i, j] = (halves[i, 0, j] + bias[0, j]) * (halves[i, 1, j] + bias[1, j])


@threaded
def _multiply_backward(_: int, grad: np.ndarray, mapped: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    halves, of_halves = mapped.reshape(len(grad), 2, grad.shape[1]), out.reshape(len(grad), 2, grad.shape[1])
    for i in prange(len(grad)):
        for half in range(2):
            for j in range(grad.shape[1]):
                of_halves[i, half, j] = grad[i, j] * (halves[i, 1 - half, j] + bias[1 - half, j])
