"""The operators as Numba kernels: one graph to a thread, vector instructions along its rows, in float64."""

from torch import Tensor

from nonlinlab.linalg.cpu.diagonalization import diagonalize_backward, diagonalize_forward
from nonlinlab.linalg.cpu.resolvents import resolvent
from nonlinlab.linalg.cpu.sparse import compress, sparse_product
from nonlinlab.linalg.segments import Segments

__all__ = [
    "compress",
    "diagonalize_backward",
    "diagonalize_forward",
    "fits_cache",
    "is_fastest_for",
    "resolvent",
    "sparse_product",
]

# Past this order a matrix leaves the cache, and LAPACK's blocked algorithms win.
LARGEST_ORDER = 160
# One graph gets one thread here, so past this many entries threaded BLAS wins.
LARGEST_SINGLE_GRAPH = 1_000_000


def fits_cache(x: Tensor, segments: Segments) -> bool:
    return x.is_cpu and min(x.shape[1], len(x) // segments.num_graphs) <= LARGEST_ORDER


def is_fastest_for(x: Tensor, segments: Segments) -> bool:
    return fits_cache(x, segments) and (segments.num_graphs > 1 or x.numel() <= LARGEST_SINGLE_GRAPH)
