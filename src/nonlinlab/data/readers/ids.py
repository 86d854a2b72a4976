"""Ids: any text, given back as it was written."""

from decimal import Decimal
from functools import cached_property

import numpy as np
import pandas as pd

from nonlinlab.data.tables.columns import Column, without_zero_decimals


class Ids:
    """The distinct ids of a column, in the order of their first mention. `codes` has each cell's place among them."""

    def __init__(self, column: Column) -> None:
        self.column = column
        codes, text = _filled(column)
        places, self.keys = pd.factorize(text)
        self.codes = places[codes]

    def __len__(self) -> int:
        return len(self.keys)

    def written(self) -> np.ndarray:
        return self.column.written[np.unique(self.codes, return_index=True)[1]]

    def refuse_repeats(self, what: str) -> None:
        self.column.refuse(pd.Index(self.codes).duplicated(), f"{what} {{}} is listed twice.")

    def find(self, references: Column) -> np.ndarray:
        """Each reference's place among the ids, or −1.

        One that is no id as written may be another spelling of a whole number: pandas writes 3 as 3.0, and R 100000
        as 1e+05.
        """
        codes, text = _filled(references)
        places = self.keys.get_indexer(text)
        if (unknown := places < 0).any():
            places[unknown] = self._by_value.reindex(_whole_numbers(text[unknown]), fill_value=-1)
        return places[codes]

    @cached_property
    def _by_value(self) -> pd.Series:
        places = pd.Series(np.arange(len(self)), _whole_numbers(pd.Series(self.keys)))
        return places[~places.index.duplicated(keep=False)]


def _filled(column: Column) -> tuple[np.ndarray, pd.Series]:
    codes, text = column.distinct
    column.refuse((text == "").to_numpy(bool)[codes], f"{column.name} is missing.")
    return codes, text


def _whole_numbers(text: pd.Series) -> pd.Series:
    scientific = text.str.fullmatch(r"-?\d(\.\d+)?[eE]\+\d{1,2}").to_numpy(bool)
    text = text.copy()
    text[scientific] = [format(Decimal(number), "f") for number in text[scientific]]
    return without_zero_decimals(text)
