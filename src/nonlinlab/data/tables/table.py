"""CSV and Parquet files, as people and spreadsheets save them."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet

from nonlinlab.data.limits import require_memory
from nonlinlab.data.readers.options import Options, column_key
from nonlinlab.data.tables.columns import Column
from nonlinlab.data.tables.fields import Fields
from nonlinlab.data.tables.layout import find_layout, is_blank
from nonlinlab.errors import UserError
from nonlinlab.files.texts import read_text

SUFFIXES = (".csv", ".tsv", ".parquet")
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
    above, separator = find_layout(lines[:_LINES_SEARCHED_FOR_HEADER], landmarks)
    if above is None:
        raise UserError(f"{path} is empty.")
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
        "title": sum(not is_blank(line) for line in lines[:above]),
    }
    return frame
