"""How far the reading of a data set has come."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rich.console
import rich.progress

Listener = Callable[[int, int], None]

_listeners: list[Listener] = []


def report(done: int, total: int) -> None:
    """For a reader that can count its work."""
    for listener in _listeners:
        listener(done, total)


@contextmanager
def told_to(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@contextmanager
def shown(label: str) -> Iterator[None]:
    """As a bar, which stays if the work was counted. Of several ranks, the first shows it."""
    columns = (
        rich.progress.TextColumn("{task.description}", markup=False),
        *rich.progress.Progress.get_default_columns()[1:],
    )
    is_first = all(os.environ.get(name, "0") == "0" for name in ("RANK", "LOCAL_RANK", "SLURM_PROCID"))
    bar = rich.progress.Progress(*columns, console=rich.console.Console(stderr=True, quiet=not is_first))
    line = bar.add_task(label, total=None, visible=bar.console.is_terminal)
    with bar, told_to(lambda done, total: bar.update(line, completed=done, total=total, visible=True)):
        try:
            yield
            bar.update(line, completed=bar.tasks[0].total)
        finally:
            bar.console.quiet |= not (bar.console.is_terminal or bar.tasks[0].total)
            bar.live.transient = not bar.tasks[0].total
