"""Where a table in a text file begins, and what separates its cells."""

from collections.abc import Sequence
from statistics import median_high

from nonlinlab.data.readers.options import column_key

_SEPARATORS = ",;\t|"


def is_blank(line: str) -> bool:
    """A spreadsheet saves an empty row as separators."""
    return not line.strip(_SEPARATORS + " ")


def find_layout(lines: Sequence[str], landmarks: set[str] | None) -> tuple[int | None, str]:
    """The place of the table's first line, which is None if there is no cell, and its separator.

    `landmarks` are names that its header is likely to hold, or None for bare numbers. The first line is the one with
    the most landmarks and the most cells. A title has fewer of one or the other, and a line under two others as wide as
    itself is data, whatever words it holds.
    """
    separators = list(_SEPARATORS)
    if landmarks is None:  # among numbers a comma may be decimal, so it separates only where nothing else does
        present = [mark for mark in separators if any(mark in line for line in lines)]
        separators = [mark for mark in present if mark != ","] or present or [r"\s+"]
    candidates = []
    for separator in separators:
        rows = [[column_key(cell) for cell in line.split(separator)] for line in lines]
        widths = [max((place + 1 for place, key in enumerate(row) if key), default=0) for row in rows]
        usual = median_high([width for width in widths if width] or [0])
        for number, (row, width) in enumerate(zip(rows, widths, strict=True)):
            known = len(set(row).intersection(landmarks or ()))
            is_data = number > 1 and min(widths[number - 2 : number]) >= width and known < 2
            if width and not is_data:
                candidates.append((known, width if known else min(width, usual), -number, separator))
    if not candidates:
        return None, separators[0]
    *_, above, separator = max(candidates, key=lambda candidate: candidate[:-1])
    return -above, separator
