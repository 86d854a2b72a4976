"""The "numba" backend: one graph to a thread, vector instructions along its rows, in float64."""

from nonlinlab.linalg.cpu.diagonalization import diagonalize, diagonalize_backward, empty_factors
from nonlinlab.linalg.cpu.resolvents import empty_inverses, resolvent, resolvent_backward
from nonlinlab.linalg.cpu.sparse import compress_rows, sparse_product

__all__ = [
    "compress_rows",
    "diagonalize",
    "diagonalize_backward",
    "empty_factors",
    "empty_inverses",
    "resolvent",
    "resolvent_backward",
    "sparse_product",
]
