"""CSV and Parquet files, as people and spreadsheets save them."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import median_high

import pandas as pd
import pyarrow
import pyarrow.parquet

from nonlinlab.data.limits import require_memory
from nonlinlab.data.readers.options import Options, column_key
from nonlinlab.data.tables.columns import Column
from nonlinlab.data.tables.fields import Fields
from nonlinlab.data.tables.texts import read_text
from nonlinlab.errors import UserError

SUFFIXES = (".csv", ".tsv", ".parquet")
_SEPARATORS = ",;\t|"
_DECIMAL_COMMA = r"\s*[-+−]?\d+,\d+([eE][-+]?\d+)?\s*"
_LINES_SEARCHED_FOR_HEADER = 50


class Table(Fields):
    """`landmarks` are the names that its header is likely to hold, by which that is told from a title."""

    noun = "column"

    def __init__(self, path: Path, landmarks: Sequence[str], options: Options) -> None:
        named = set(map(column_key, [*landmarks, *options.columns.values(), *options.label]))
        try:
            frame = _parquet(path) if path.suffix.lower() == ".parquet" else _csv(path, named)
        except (pd.errors.ParserError, pyarrow.ArrowException, csv.Error) as error:
            raise UserError(f"{path} cannot be read as a table: {str(error).strip()}") from None
        names = [str(name).strip(' \t\xa0"#\ufeff') or "#" for name in frame.columns]
        if repeated := [key for key, count in Counter(map(column_key, names)).items() if count > 1]:
            raise UserError(f"{path} has two columns named {repeated[0]}.")
        super().__init__(str(path), names, options)
        comma = frame.attrs.get("decimal_comma", False)
        self.column = {
            name: Column(cells, self.source, column_key(name), comma)
            for name, (_, cells) in zip(names, frame.items(), strict=True)
        }
        if frame.attrs.get("row_names"):
            options.reading.unused.append(f"the first column of {path.name}, which has no name")
        if title := frame.attrs.get("title"):
            options.reading.unused.append(f"{title} line{'s' * (title > 1)} above the header of {path.name}")

    def columns(self, name: str, count: int) -> list[Column]:
        return [self.column[name]]

    def take(self, role: str | None, *usual: str) -> Column | None:
        name = self.claim(role, *usual)
        return None if name is None else self.column[name]

    def require(self, role: str | None, *usual: str) -> Column:
        return self.column[self.demand(role, *usual)]


def _parquet(path: Path) -> pd.DataFrame:
    metadata = pyarrow.parquet.read_metadata(path)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    cells = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
    require_memory(32 * cells, f"Reading {path}")
    frame = pd.read_parquet(path)
    frame = frame.reset_index(drop=frame.index.names == [None])
    frame.index += 1
    return frame


def _csv(path: Path, landmarks: set[str]) -> pd.DataFrame:
    lines = read_text(path).split("\n", _LINES_SEARCHED_FOR_HEADER)
    above, separator = _header(lines[:_LINES_SEARCHED_FOR_HEADER], landmarks, path)
    frame = pd.read_csv(
        io.StringIO("\n".join(lines[above:])),
        sep=separator,
        header=None,
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    frame.index += 1 + above
    header, frame = frame.iloc[0], frame.iloc[1:]
    filled = frame.apply(lambda cells: cells.str.strip().str.len() > 0).astype(bool)
    named = header.str.strip() != ""
    # pandas and R write their row numbers in a first column with no name.
    if nameless := [i + 1 for i in frame.columns[1:] if not named[i] and filled[i].any()]:
        raise UserError(f"{path}: column {nameless[0]} holds values but has no name.")
    frame = frame.loc[filled.loc[:, named].any(axis=1), named].set_axis(header[named], axis=1)
    frame.attrs = {
        "decimal_comma": any(
            cells[cells.str.contains(",", regex=False)].str.fullmatch(_DECIMAL_COMMA).any()
            for _, cells in frame.items()
        ),
        "row_names": not named[0] and bool(filled[0].any()),
        "title": sum(bool(line.strip(_SEPARATORS + " ")) for line in lines[:above]),
    }
    return frame


def _header(lines: list[str], landmarks: set[str], path: Path) -> tuple[int, str]:
    """The header's place among the lines, and its separator.

    It is the first line with the most landmarks and the most cells. A title has fewer of one or the other, and a line
    under two others as wide as itself is data, whatever words it holds.
    """
    candidates = []
    for separator in _SEPARATORS:
        rows = [[column_key(cell) for cell in line.split(separator)] for line in lines]
        widths = [max((place + 1 for place, key in enumerate(row) if key), default=0) for row in rows]
        usual = median_high([width for width in widths if width] or [0])
        for number, (row, width) in enumerate(zip(rows, widths, strict=True)):
            known = len(landmarks.intersection(row))
            is_data = number > 1 and min(widths[number - 2 : number]) >= width and known < 2
            if width and not is_data:
                candidates.append((known, width if known else min(width, usual), -number, separator))
    if not candidates:
        raise UserError(f"{path} is empty.")
    *_, above, separator = max(candidates, key=lambda candidate: candidate[:-1])
    return -above, separator
