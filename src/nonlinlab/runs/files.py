"""Writing files so that a kill or a full disk loses nothing, and a spreadsheet runs nothing."""

import csv
import io
import itertools
import os
import re
import secrets
import time
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from nonlinlab.errors import UserError

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def write_atomically(path: Path, content: bytes | str) -> None:
    # A sibling, because a rename is atomic only within one file system.
    temporary = path.with_name(f".{path.name}.partial")
    try:
        with temporary.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def csv_text(rows: Iterable[Sequence[Any]]) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""

    def inert(cell: Any) -> Any:
        risky = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) and not _NUMBER.fullmatch(cell)
        return f"'{cell}" if risky else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return text.getvalue()


def table_text(records: Sequence[dict[str, Any]]) -> str:
    header = list(dict.fromkeys(key for record in records for key in record))
    return csv_text([header, *([record.get(key) for key in header] for record in records)])


def slug(name: str) -> str:
    """A safe part of a file name."""
    return re.sub(r"[^\w.=,-]+", "_", name, flags=re.ASCII).strip("._-")[:80] or "unnamed"


def distinct_slugs(names: Iterable[str]) -> dict[str, str]:
    """A part of a file name for each, in any script, no two of which a file system takes for the same."""
    slugs: dict[str, str] = {}
    taken: set[str] = set()
    for name in dict.fromkeys(names):
        stem = re.sub(r"[^\w.=-]+", "_", unicodedata.normalize("NFKC", name)).strip("._-")[:60] or "unnamed"
        options = (stem + f"_{number}" * (number > 1) for number in itertools.count(1))
        slugs[name] = next(option for option in options if option.casefold() not in taken)
        taken.add(slugs[name].casefold())
    return slugs


def new_output_dir(name: str) -> Path:
    return Path("outputs", f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{slug(name)}_{secrets.token_hex(2)}").resolve()


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Hold the folder against other processes. The system lets go if this one is killed."""
    lock = filelock.FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=1)
    except filelock.Timeout:
        raise UserError(f"Another process is using {folder}.") from None
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()
