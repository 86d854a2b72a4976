"""Where the first trial of a study leaves the data that it has read, for the others.

A shelf holds pickles. So each command starts with an empty one that only its user can open, and removes it at the end.
"""

import hashlib
import pickle
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from nonlinlab.files import progress

SHELF = ".shelf"  # in a study's folder
_STATUS = "status"

_in_use: list[Path] = []


@contextmanager
def fresh_shelf(study: Path) -> Iterator[None]:
    shutil.rmtree(study / SHELF, ignore_errors=True)
    (study / SHELF).mkdir(mode=0o700)
    try:
        yield
    finally:
        shutil.rmtree(study / SHELF, ignore_errors=True)


@contextmanager
def using_shelf(study: Path) -> Iterator[None]:
    _in_use.append(study / SHELF)
    try:
        yield
    finally:
        _in_use.pop()


def read_once[T](key: str, label: str, read: Callable[[], T]) -> T:
    """What `read` gives, with its progress shown. In a study, only the first call with this key reads."""
    if not (_in_use and _in_use[-1].is_dir()):
        with progress.shown(label):
            return read()
    file, status = _in_use[-1] / hashlib.sha256(key.encode()).hexdigest(), _in_use[-1] / _STATUS

    def tell(done: int, total: int) -> None:
        status.write_text(f"{label}: {done:,} of {total:,}", "utf-8")

    with filelock.FileLock(file.with_suffix(".lock")):
        if not file.exists():
            status.write_text(label, "utf-8")
            try:
                with progress.told_to(tell):
                    data = read()
            finally:
                status.unlink(missing_ok=True)
            # A name of its own, since some shared file systems keep locks within a node.
            with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as partial:
                pickle.dump(data, partial, pickle.HIGHEST_PROTOCOL)
            Path(partial.name).replace(file)
            return data
    with file.open("rb") as stored:
        return pickle.load(stored)


def status_of(study: Path) -> str:
    """What a trial is reading now, if any is."""
    with suppress(OSError):
        return (study / SHELF / _STATUS).read_text("utf-8", "replace")
    return ""
