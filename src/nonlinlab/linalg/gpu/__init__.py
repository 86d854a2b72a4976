"""Triton kernels for CUDA. Without Triton, torch's own operations do their work."""

import importlib
import subprocess
from functools import cache
from types import ModuleType

from torch import Tensor


def serves(x: Tensor) -> bool:
    return x.is_cuda and _has_triton()


@cache
def kernels(name: str) -> ModuleType:
    """A module of this package, for a caller that it `serves`."""
    return importlib.import_module(f"{__name__}.{name}")


@cache
def _has_triton() -> bool:
    """It comes with torch on Linux alone, and builds its driver with the machine's C compiler."""
    try:
        import triton

        target = triton.runtime.driver.active.get_current_target()
    except (ImportError, RuntimeError, subprocess.CalledProcessError):
        return False
    return target.backend == "cuda" and target.arch >= 80  # the oldest that it supports
