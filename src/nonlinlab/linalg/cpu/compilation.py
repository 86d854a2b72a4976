"""How kernels are compiled and called."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable
from torch import Tensor

# No flag here lets the compiler assume finite numbers: a NaN must come out as one.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
# Helpers allocate nothing, so they can skip reference counting, which costs as much as a small product.
helper = register_jitable(_nrt=False, **_OPTIONS)
_FOLDER = Path(__file__).parent
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in [*sorted(_FOLDER.glob("*.py")), _FOLDER / "../rules.py"]))


def kernel(function: Callable[..., Any], parallel: bool = False) -> Callable[..., Any]:
    # Numba's cache watches a kernel's own file, but not those of its helpers. The name is part of its key.
    function.__qualname__ += f"_{_SOURCES:x}"
    return numba.njit(cache=True, nogil=True, parallel=parallel, **_OPTIONS)(function)


def array(tensor: Tensor) -> np.ndarray:
    return tensor.contiguous().numpy(force=True)
