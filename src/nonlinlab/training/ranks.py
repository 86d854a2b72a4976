"""One fresh process for each device of this machine.

Lightning's own launcher repeats the whole command line in each rank, which runs a grid once for each of them.
"""

import atexit
import multiprocessing
import os
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import wait
from typing import Any

from nonlinlab.errors import UserError
from nonlinlab.training import signals
from nonlinlab.training.devices import core_count

_GRACE_SECONDS = 10  # for rank 0 to save, after another rank has failed


def launch(work: Callable[..., None], count: int, *args: Any, **kwargs: Any) -> None:
    """Call `work(*args, rank=rank, **kwargs)` in `count` processes, and raise the first error of any."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
    context = multiprocessing.get_context("spawn")
    errors = context.SimpleQueue()
    processes = [
        context.Process(target=_rank_main, args=(work, rank, count, port, errors, args, kwargs))
        for rank in range(count)
    ]
    for process in processes:
        process.start()
    deadline, forwarded = float("inf"), False
    try:
        while (alive := [p for p in processes if p.is_alive()]) and time.monotonic() < deadline:
            wait([process.sentinel for process in alive], timeout=0.1)
            if any(process.exitcode for process in processes):
                deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
            if signals.received() and not forwarded:
                forwarded = True
                for process in alive:
                    process.terminate()
    finally:
        for process in processes:
            process.kill()
            process.join()
    if not errors.empty():
        raise errors.get()
    if codes := [process.exitcode for process in processes if process.exitcode]:
        raise RuntimeError(f"A rank ended with exit code {codes[0]}.")


def _rank_main(
    work: Callable[..., None], rank: int, count: int, port: int, errors: Any, args: Any, kwargs: Any
) -> None:
    signals.die_with_parent()
    signals.install()
    finished = threading.Event()
    atexit.register(_leave_if, finished)  # before the libraries register theirs, so it runs after them
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), LOCAL_RANK=str(rank), NODE_RANK="0")
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, core_count() // count)))
    try:
        work(*args, rank=rank, **kwargs)
        finished.set()
    except UserError as error:
        errors.put(error)
        sys.exit(2)
    except Exception as error:
        errors.put(RuntimeError(f"Rank {rank} failed with {type(error).__name__}: {error}"[:2000]))
        traceback.print_exc()
        os._exit(1)  # a clean exit would wait for the other ranks


def _leave_if(finished: threading.Event) -> None:
    """Skip the interpreter's teardown, in which a thread of gloo that frees a last tensor would abort the process."""
    if finished.is_set():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)
