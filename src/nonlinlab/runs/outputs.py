"""Files that a command writes where the user says. None replaces data, or a file of a run or study."""

import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

from nonlinlab.errors import UserError
from nonlinlab.runs.files import write_atomically
from nonlinlab.runs.folder import STUDY_FILE, RunFolder

_TABLE = re.compile(r"(nodes|edges|graphs)\.(csv|tsv|parquet)(\.\w+)?", re.IGNORECASE)
_OF_A_STUDY = (STUDY_FILE, "results.csv", "table.csv", "differences.csv", "trials.csv", "importance.json")


def require_free(path: Path, overwrite: bool, data: Iterable[str | Path | None] = ()) -> None:
    """`data` are the files and folders that the command or its run reads."""
    target = path.resolve()
    if target.is_dir():
        raise UserError(f"output must be a file, and {path} is a folder.")
    # A link among the data may point at the output, as the output may point at the data.
    places = [Path(place) for place in data if place is not None]
    read = [*places, *(file for place in places for file in place.glob("*") if _TABLE.fullmatch(file.name))]
    if _holds_data(target) or (target.exists() and any(file.exists() and file.samefile(target) for file in read)):
        raise UserError(f"output would overwrite the input or other data, {path}. Choose another.")
    if _belongs_to_a_run(target):
        raise UserError(f"output would overwrite a file of a run or study, {path}. Choose another.")
    if target.exists() and not overwrite:
        raise UserError(f"{path} already exists. To replace it, add overwrite=true.")


def write_output(path: Path, content: str | bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path.resolve(), content)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None


def _holds_data(path: Path) -> bool:
    if _TABLE.fullmatch(path.name):  # even a new one would be read as part of the folder's data
        return any(_TABLE.fullmatch(file.name) and "graphs" not in file.name.lower() for file in path.parent.glob("*"))
    if path.suffix.lower() == ".npz" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return "prediction.npy" not in archive.namelist()
    return False


def _belongs_to_a_run(path: Path) -> bool:
    run, name = RunFolder(path.parent), path.name.lower()
    own = (run.summary_path, run.metrics_path, run.shapes_path, run.curve_path)
    if run.config_path.exists() and name in (file.name for file in own):
        return True
    return name in _OF_A_STUDY and (path.parent / STUDY_FILE).exists()
