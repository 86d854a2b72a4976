"""One column of a user's table or array: as numbers or as names, with errors that give the file and row."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np
import pandas as pd

from nonlinlab.errors import UserError

_NOT_A_VALUE = ["", "nan", "#n/a", "n/a", "null", "#value!", "#div/0!", "#ref!"]
# Digits among punctuation, such as "1 234,5", "$3" or "12%": meant as a number, whether or not it reads as one.
_LOOKS_NUMERIC = r"\W*\d[\d\s.,'’" "\xa0\u202f" r"]*(?:[eE][-+]?\d+)?\W*"
_GROUPED = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"


@dataclass
class Column:
    """Cells indexed by their row in `source`, counted from 1."""

    cells: pd.Series
    source: str
    name: str
    decimal_comma: bool = False

    @classmethod
    def of(cls, values: np.ndarray, source: str, name: str) -> Column:
        if values.dtype.kind == "c":
            raise UserError(f"{source}: {name} is complex, but must be real.")
        values = values.astype(str) if values.dtype.kind == "S" else values
        return cls(pd.Series(values, index=pd.RangeIndex(1, len(values) + 1)), source, name)

    def refuse(self, wrong: np.ndarray, problem: str) -> None:
        """Stop at the first wrong cell, if any. `problem` may quote it as {}."""
        if wrong.any():
            self.fail(int(np.argmax(wrong)), problem)

    def fail(self, position: int, problem: str) -> NoReturn:
        value = f"'{self.cells.iloc[position]}'"
        raise UserError(f"{self.source}, row {self.cells.index[position]}: {problem.replace('{}', value, 1)}")

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, pd.Series]:
        """Each cell's index into the distinct cells; work on text is done once for each of those."""
        codes, distinct = pd.factorize(self.cells, use_na_sentinel=False)
        text = pd.Series(distinct).astype("string").fillna("")
        return codes, text.str.replace("\0", "").str.strip().str.normalize("NFC")

    @property
    def _holds_numbers(self) -> bool:
        return pd.api.types.is_numeric_dtype(self.cells) and not pd.api.types.is_bool_dtype(self.cells)

    @cached_property
    def missing(self) -> np.ndarray:
        if self._holds_numbers:
            return self.cells.isna().to_numpy()
        codes, text = self._distinct
        return text.str.lower().isin(_NOT_A_VALUE).to_numpy()[codes]

    @cached_property
    def is_numeric(self) -> bool:
        """Whether at least half of the filled cells are meant as numbers."""
        if self._holds_numbers:
            return True
        codes, text = self._distinct
        looks = text.str.fullmatch(_LOOKS_NUMERIC).to_numpy(bool)[codes]
        return 2 * looks.sum() >= (~self.missing).sum()

    def numbers(self, allow_missing: bool = False, hint: str = "") -> np.ndarray:
        if self._holds_numbers:
            values = self.cells.to_numpy(np.float64, na_value=np.nan)
        else:
            codes, text = self._distinct
            text = self._with_decimal_points(codes, text.str.replace("−", "-"))
            readable = text.str.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?").to_numpy(bool)
            values = text.where(readable, "nan").to_numpy(object).astype(np.float64)[codes]
        if not allow_missing:
            self.refuse(self.missing, f"{self.name} is missing or NaN.")
        self.refuse(~np.isfinite(values) & ~self.missing, f"{self.name} is {{}}, not a finite plain number.{hint}")
        return values

    def _with_decimal_points(self, codes: np.ndarray, text: pd.Series) -> pd.Series:
        if not self.decimal_comma:
            return text
        marked = text.str.contains(r"[.,]").to_numpy(bool)
        grouped = text.str.fullmatch(_GROUPED).to_numpy(bool)
        pointed = text.str.contains(".", regex=False).to_numpy(bool)
        # "1,234" is a decimal only beside another comma that can be nothing else, and with no points about.
        unclear = grouped & ~pointed if (pointed & ~grouped).any() else grouped & (pointed | (grouped == marked).all())
        self.refuse(unclear[codes], f"{self.name} is {{}}, which may or may not have a thousands separator.")
        return text.str.replace(",", ".")

    @cached_property
    def names(self) -> tuple[np.ndarray, list[str]]:
        """Each cell's index into the sorted distinct names, or −1 if it is missing. 3 and 3.0 are one name."""
        codes, text = self._distinct
        text = text.str.replace(r"^(-?\d+)[.,]0{1,2}$", r"\1", regex=True)
        text = text.mask(text.str.lower().isin(["true", "false"]), text.str.capitalize())
        known = text[~text.str.lower().isin(_NOT_A_VALUE)].drop_duplicates()
        order = pd.DataFrame({"number": pd.to_numeric(known, errors="coerce"), "text": known})
        ordered = pd.Index(order.sort_values(["number", "text"])["text"])
        return ordered.get_indexer(text)[codes], ordered.tolist()

    def text(self) -> np.ndarray:
        """The cells' names, none of which may be missing."""
        codes, names = self.names
        self.refuse(codes < 0, f"{self.name} is missing.")
        return np.array(names, dtype=object)[codes]

    def lookup(self, vocabulary: list[str]) -> np.ndarray:
        """Each cell's index in a training vocabulary, or −1 if it is missing."""
        codes, names = self.names
        places = np.append(pd.Index(vocabulary, dtype="string").get_indexer(pd.Index(names, dtype="string")), -1)[codes]
        known = ", ".join(vocabulary[:10]) + ", …" * (len(vocabulary) > 10)
        self.refuse((places < 0) & (codes >= 0), f"{self.name} {{}} was not seen in training, which had {known}.")
        return places
