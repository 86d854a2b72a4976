"""Spread a kernel over the OpenMP threads that torch uses.

A second pool would compete with torch's threads, which spin while they wait. A parallel loop triples the time that a
kernel takes to compile, so only short ones have their own. The others share one, which calls back into Python.
"""

import ctypes
import os
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.extending import intrinsic

from nonlinlab.linalg.cpu.compilation import helper, kernel

_IMPORTING_PROCESS = os.getpid()
_LEAST_WORK_FOR_THREADS = 400_000  # multiplications: a few times the cost of waking a thread
_WORK_FOR_A_NUMBER = 12  # which starts threads at about the size where torch does
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_int64)


def thread_count(work: int) -> int:
    # A forked child inherits the record of OpenMP's threads, but not the threads.
    if work < _LEAST_WORK_FOR_THREADS or os.getpid() != _IMPORTING_PROCESS:
        return 1
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)


def run(function: Callable[..., None], threads: int, *args: Any) -> None:
    """Call `function(worker, workers, *args)` once for each of `threads` workers."""
    if threads == 1:
        function(0, 1, *args)
        return
    errors = []

    def work(worker: int) -> None:
        try:
            function(worker, threads, *args)
        except BaseException as error:  # ctypes would print it and carry on
            errors.append(error)

    callback = _Callback(work)
    _use_threads(threads)
    # ctypes.cast would tie the callback into a cycle, which keeps every array alive until a collection.
    _call_on_threads(ctypes.c_void_p.from_address(ctypes.addressof(callback)).value, threads)
    if errors:
        raise errors[0]


def threaded(function: Any) -> Callable[..., Any]:
    """A kernel with a `prange` over rows, which is called without its first argument: the number of threads.

    Little work is needed for this to pay, as torch's last operation has left each thread's rows in its own cache.
    """
    twin = FunctionType(function.__code__, function.__globals__)
    twin.__qualname__ += "_threaded"
    serial, parallel = kernel(function), kernel(twin, parallel=True)

    def call(rows: np.ndarray, *others: np.ndarray) -> Any:
        if (threads := thread_count(_WORK_FOR_A_NUMBER * rows.size)) == 1:
            return serial(1, rows, *others)
        _use_threads(threads)
        return parallel(threads, rows, *others)

    return call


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


def _use_threads(threads: int) -> None:
    _start_threads()
    numba.set_num_threads(threads)


@cache
def _start_threads() -> None:
    # Numba shares OpenMP with torch, and overwrites its thread count when it starts.
    threads = torch.get_num_threads()
    numba.get_num_threads()
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


@helper
def owns(row: int, rows: int, worker: int, workers: int) -> bool:
    """Whether the row is in this worker's even part of them."""
    return bool(0 <= row * workers - np.int64(worker) * rows < rows)  # `prange` counts without a sign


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
