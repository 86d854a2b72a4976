"""How kernels are compiled and called."""

import numba
import numpy as np
from numba.extending import register_jitable
from torch import Tensor

# No flag here lets the compiler assume finite numbers: a NaN must come out as one.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
kernel = numba.njit(cache=True, nogil=True, **_OPTIONS)
# Helpers allocate nothing, so they can skip reference counting, which costs as much as a small product.
helper = register_jitable(_nrt=False, **_OPTIONS)


def array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()
