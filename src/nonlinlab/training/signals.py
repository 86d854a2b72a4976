"""SIGINT and SIGTERM, put off until the work reaches a point where it can stop cleanly."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STOPPING = (signal.SIGINT, signal.SIGTERM)
_received: list[int] = []


class Interrupted(Exception):
    """Raised where the work noticed a signal, on this rank or another."""


def received() -> int | None:
    return _received[0] if _received else None


def check() -> None:
    if _received:
        raise Interrupted


def _note(number: int, frame: object) -> None:
    again = number == signal.SIGINT and number in _received
    _received.append(number)
    if again:  # the user will not wait
        raise KeyboardInterrupt


def install() -> None:
    if threading.current_thread() is threading.main_thread():
        for number in _STOPPING:
            signal.signal(number, _note)


@contextmanager
def deferred() -> Iterator[None]:
    previous = {number: signal.getsignal(number) for number in _STOPPING}
    install()
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            for number, handler in previous.items():
                signal.signal(number, handler)


def die_with_parent() -> None:
    """An orphan would go on writing to a folder that a resumed run has taken over."""

    def watch(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, args=(multiprocessing.parent_process(),), daemon=True).start()
