"""CSV and Parquet files, as people and spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet
from bs4.dammit import UnicodeDammit

from nonlinlab.data.columns import Column
from nonlinlab.data.limits import require_memory
from nonlinlab.errors import UserError

SUFFIXES = (".csv", ".tsv", ".parquet")
_SEPARATORS = ",;\t|"
_LINES_SEARCHED_FOR_HEADER = 50


def read_text(path: Path) -> str:
    require_memory(12 * path.stat().st_size, f"Reading {path}")
    text = UnicodeDammit(path.read_bytes() or b"\n", user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    return re.sub(r"\r+\n?", "\n", text)


def column_key(name: object) -> str:
    """`Graph ID`, `graph-id` and `graph_id` are one column."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", str(name)).strip(' \t\xa0"#\ufeff').casefold())


class Table:
    """A table whose header holds one of the names `landmarks`."""

    def __init__(self, path: Path, landmarks: Sequence[str]) -> None:
        self.source = str(path)
        try:
            frame = _parquet(path) if path.suffix.lower() == ".parquet" else _csv(path, landmarks)
        except (pd.errors.ParserError, pyarrow.ArrowException, csv.Error) as error:
            raise UserError(f"{path} cannot be read as a table: {str(error).strip()}") from None
        frame.columns = [column_key(name) for name in frame.columns]
        if repeated := list(frame.columns[frame.columns.duplicated()]):
            raise UserError(f"{path} has two columns named {repeated[0]}.")
        comma = frame.attrs.get("decimal_comma", False)
        self.columns = {name: Column(frame[name], self.source, name, comma) for name in frame.columns}

    def take(self, *names: str) -> Column | None:
        """Remove and return the first of these columns that is present; those left are the features."""
        return next((self.columns.pop(name) for name in map(column_key, names) if name in self.columns), None)

    def require(self, *names: str) -> Column:
        column = self.take(*names)
        if column is None:
            others = ", ".join(self.columns) or "none"
            raise UserError(f"{self.source} needs a column named {' or '.join(names)}. Other columns: {others}.")
        return column


def _parquet(path: Path) -> pd.DataFrame:
    metadata = pyarrow.parquet.read_metadata(path)
    require_memory(32 * metadata.num_rows * metadata.num_columns, f"Reading {path}")
    frame = pd.read_parquet(path)
    frame = frame.reset_index(drop=frame.index.names == [None])
    frame.index += 1
    return frame


def _csv(path: Path, landmarks: Sequence[str]) -> pd.DataFrame:
    lines = read_text(path).split("\n", _LINES_SEARCHED_FOR_HEADER)
    # A title may hold a landmark too, but the header has more named cells.
    headers = [
        (sum(map(bool, cells)), -number, separator)
        for number, line in enumerate(lines[:_LINES_SEARCHED_FOR_HEADER])
        for separator in _SEPARATORS
        if set(landmarks) & set(cells := [column_key(cell) for cell in line.split(separator)])
    ]
    if not headers:
        raise UserError(f"{path} has no header with a column named {' or '.join(landmarks)}.")
    _, above, separator = max(headers, key=lambda header: header[:2])
    frame = pd.read_csv(
        io.StringIO("\n".join(lines[-above:])),
        sep=separator,
        header=None,
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    frame.index += 1 - above
    header, frame = frame.iloc[0], frame.iloc[1:]
    filled = frame.apply(lambda cells: cells.str.strip().str.len() > 0).astype(bool)
    named = header.str.strip() != ""
    # pandas and R write their row numbers in a first column with no name.
    if nameless := [i + 1 for i in frame.columns[1:] if not named[i] and filled[i].any()]:
        raise UserError(f"{path}: column {nameless[0]} holds values but has no name.")
    frame = frame.loc[filled.loc[:, named].any(axis=1), named].set_axis(header[named], axis=1)
    frame.attrs["decimal_comma"] = any(
        cells.str.fullmatch(r"\s*[-+−]?\d+,\d+([eE][-+]?\d+)?\s*").any() for _, cells in frame.items()
    )
    return frame
