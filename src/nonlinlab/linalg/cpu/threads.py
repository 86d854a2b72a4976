"""Spread a kernel over the OpenMP threads that torch uses.

A second pool would compete with torch's threads, which spin while they wait. One small parallel loop calls back
into Python for every kernel, since a parallel loop around each would triple the time that compiling takes.
"""

import ctypes
import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.extending import intrinsic

from nonlinlab.linalg.cpu.compilation import helper

_IMPORTING_PROCESS = os.getpid()
_LEAST_WORK_FOR_THREADS = 400_000  # multiplications: a few times the cost of waking a thread
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_int64)


def thread_count(work: int) -> int:
    # A forked child inherits the record of OpenMP's threads, but not the threads.
    if work < _LEAST_WORK_FOR_THREADS or os.getpid() != _IMPORTING_PROCESS:
        return 1
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)


def run(kernel: Callable[..., None], threads: int, *args: Any) -> None:
    """Call `kernel(worker, workers, *args)` once for each of `threads` workers."""
    if threads == 1:
        kernel(0, 1, *args)
        return
    errors = []

    def work(worker: int) -> None:
        try:
            kernel(worker, threads, *args)
        except BaseException as error:  # ctypes would print it and carry on
            errors.append(error)

    callback = _Callback(work)
    _start_threads()
    numba.set_num_threads(threads)
    # ctypes.cast would tie the callback into a cycle, which keeps every array alive until a collection.
    _call_on_threads(ctypes.c_void_p.from_address(ctypes.addressof(callback)).value, threads)
    if errors:
        raise errors[0]


@intrinsic
def _call(_: Any, address: Any, worker: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = ir.FunctionType(ir.VoidType(), [ir.IntType(64)]).as_pointer()
        builder.call(builder.inttoptr(args[0], pointer), [args[1]])
        return context.get_dummy_value()

    return numba.none(numba.int64, numba.int64), generate


@numba.njit(cache=True, nogil=True, parallel=True)
def _call_on_threads(address: int, threads: int) -> None:
    for worker in numba.prange(threads):
        _call(address, worker)


@cache
def _start_threads() -> None:
    # Numba shares OpenMP with torch, and overwrites its thread count when it starts.
    threads = torch.get_num_threads()
    numba.get_num_threads()
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


@helper
def share(ptr: np.ndarray, width: int, worker: int, workers: int) -> tuple[int, int]:
    """The range of graphs that gives `worker` an equal part of the work."""
    whole = 0
    for g in range(len(ptr) - 1):
        whole += _work(ptr[g + 1] - ptr[g], width)
    first = last = done = 0
    for g in range(len(ptr) - 1):
        work = _work(ptr[g + 1] - ptr[g], width)
        owner = (done + work // 2) * workers // whole
        first += owner < worker
        last += owner <= worker
        done += work
    return first, last


@helper
def _work(nodes: int, width: int) -> int:
    order = min(nodes, width)
    return order * (nodes * width + order * (3 * order + 200)) + 1
