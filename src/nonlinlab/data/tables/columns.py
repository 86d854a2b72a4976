"""One column of a user's table or array: as numbers or as names, with errors that give the file and row."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NoReturn

import numpy as np
import pandas as pd

from nonlinlab.errors import UserError, listed

_NOT_A_VALUE = ["", "nan", "#n/a", "n/a", "<na>", "null", "?", "\\n", "#value!", "#div/0!", "#ref!"]
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# Digits among punctuation, such as "1 234,5", "$3" or "12%": meant as a number, whether or not it reads as one.
_LOOKS_NUMERIC = r"\W*\d[\d\s.,'’" "\xa0\u202f" r"]*(?:[eE][-+]?\d+)?\W*"
_GROUPED = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_SURELY_GROUPED = r"[-+]?[1-9]\d{0,2}(?:[.,'’ " "\xa0\u202f" r"]\d{3})+(?:[.,]\d+)?"
_LIST = rf"\[\s*{_NUMBER}\s*\]|[\[(]?\s*{_NUMBER}(?:(?:\s*[,;|]\s*|\s+){_NUMBER})+\s*[\])]?"


def decoded(values: np.ndarray) -> np.ndarray:
    """An array of byte strings as text, and any other as it is."""
    return np.char.decode(values, errors="replace") if values.dtype.kind == "S" else values


def without_zero_decimals(text: pd.Series) -> pd.Series:
    """3.0 as 3."""
    return text.str.replace(r"^(-?\d+)[.,]0{1,2}$", r"\1", regex=True)


@dataclass
class Column:
    """Cells indexed by their row in `source`, counted from 1."""

    cells: pd.Series
    source: str
    name: str
    decimal_comma: bool = False
    meant: Collection[str] = ()  # words such as NA that are values here, and not marks of a missing one

    @classmethod
    def of(cls, values: np.ndarray, source: str, name: str) -> Column:
        if values.dtype.kind == "c":
            raise UserError(f"{source}: {name} is complex, but must be real.")
        return cls(pd.Series(decoded(values), index=pd.RangeIndex(1, len(values) + 1)), source, name)

    def literal(self) -> Column:
        """The column with every word as a value. Only an empty cell is missing."""
        text = self.distinct[1]
        return replace(self, meant=set(text[self._lacks_value(text)]) - {""})

    def refuse(self, wrong: np.ndarray, problem: str) -> None:
        """Stop at the first wrong cell, if any. `problem` may quote it as {}."""
        if wrong.any():
            self.fail(int(np.argmax(wrong)), problem)

    def fail(self, position: int, problem: str) -> NoReturn:
        value = f"'{self.cells.iloc[position]}'"
        raise UserError(f"{self.source}, row {self.cells.index[position]}: {problem.replace('{}', value, 1)}")

    @cached_property
    def factorised(self) -> tuple[np.ndarray, pd.Series]:
        """Each cell's index into the distinct cells, as written; work on text is done once for each of those."""
        if self.holds_lists:
            self.fail(0, f"{self.name} holds lists, but needs one value in a cell.")
        codes, distinct = pd.factorize(self.cells, use_na_sentinel=False)
        codes = codes.astype(np.min_scalar_type(len(distinct)))
        return codes, pd.Series(distinct).astype("string").fillna("").str.replace("\0", "").str.strip()

    @property
    def written(self) -> np.ndarray:
        """Each cell's text."""
        codes, text = self.factorised
        return text.to_numpy(object)[codes]

    @cached_property
    def distinct(self) -> tuple[np.ndarray, pd.Series]:
        """The same, with one spelling for each accented letter."""
        codes, text = self.factorised
        return codes, text if "".join(text.tolist()).isascii() else text.str.normalize("NFC")

    @property
    def holds_numbers(self) -> bool:
        return pd.api.types.is_numeric_dtype(self.cells) and not pd.api.types.is_bool_dtype(self.cells)

    @cached_property
    def holds_lists(self) -> bool:
        """As Parquet's cells can."""
        return self.cells.dtype == object and any(map(pd.api.types.is_list_like, self.cells.dropna()[:1]))

    def _lacks_value(self, text: pd.Series) -> np.ndarray:
        # R's NA counts in capitals only: Na is sodium.
        return ((text.str.lower().isin(_NOT_A_VALUE) | (text == "NA")) & ~text.isin(self.meant)).to_numpy(bool)

    @cached_property
    def missing(self) -> np.ndarray:
        if self.holds_numbers:
            return self.cells.isna().to_numpy()
        codes, text = self.distinct
        return self._lacks_value(text)[codes]

    @cached_property
    def is_numeric(self) -> bool:
        """Whether at least half of the filled cells are meant as numbers, or as lists of them."""
        if self.holds_numbers or self.holds_lists:
            return True
        codes, text = self.distinct
        looks = text.str.fullmatch(f"(?:{_LOOKS_NUMERIC}|{_LIST})").to_numpy(bool)[codes]
        return 2 * looks.sum() >= (~self.missing).sum()

    def numbers(self, allow_missing: bool = False, hint: str = "") -> np.ndarray:
        if self.holds_numbers:
            values = self.cells.to_numpy(np.float64, na_value=np.nan)
        else:
            codes, text = self.distinct
            text = self._with_decimal_points(codes, text.str.replace("−", "-"))
            readable = text.str.fullmatch(_NUMBER).to_numpy(bool)
            values = text.where(readable, "nan").to_numpy(object).astype(np.float64)[codes]
        if not allow_missing:
            self.refuse(self.missing, f"{self.name} is missing or NaN.")
        if (wrong := ~np.isfinite(values) & ~self.missing).any():
            self._explain(int(wrong.argmax()), hint)
        return values

    def _explain(self, position: int, hint: str) -> NoReturn:
        cell = pd.Series([str(self.cells.iloc[position]).strip().replace("−", "-")])
        if cell.str.fullmatch(_SURELY_GROUPED)[0]:
            self.fail(position, f"{self.name} is {{}}, with a thousands separator. Save the numbers without one.")
        if cell.str.fullmatch(f"(?:{_LIST})")[0]:
            self.fail(position, f"the cells of {self.name} hold lists, such as {{}}. Give each number its own column.")
        self.fail(position, f"{self.name} is {{}}, not a finite plain number.{hint}")

    def parts(self) -> list[Column]:
        """Itself; or if it holds equally long lists, a column for each place, named NAME_0, NAME_1 and so on."""
        if not self.holds_lists:
            return [self]
        lengths = self.cells.map(lambda cell: len(cell) if isinstance(cell, np.ndarray) else 0).to_numpy()
        self.refuse((lengths == 0) | (lengths != lengths[0]), f"{self.name} must hold a list as long as the others.")
        frame = pd.DataFrame(np.stack(self.cells.tolist()), index=self.cells.index)
        return [Column(cells, self.source, f"{self.name}_{place}") for place, cells in frame.items()]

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
        codes, text = self.distinct
        text = without_zero_decimals(text)
        text = text.mask(text.str.lower().isin(["true", "false"]), text.str.capitalize())
        known = text[~self._lacks_value(text)].drop_duplicates()
        order = pd.DataFrame({"number": pd.to_numeric(known, errors="coerce"), "text": known})
        ordered = pd.Index(order.sort_values(["number", "text"])["text"])
        return ordered.get_indexer(text)[codes], ordered.tolist()

    def places(self, vocabulary: list[str]) -> np.ndarray:
        """Each cell's index in a vocabulary, or −1."""
        codes, names = self.names
        return np.append(pd.Index(vocabulary, dtype="string").get_indexer(pd.Index(names, dtype="string")), -1)[codes]

    def lookup(self, vocabulary: list[str]) -> np.ndarray:
        """Each cell's index in a training vocabulary."""
        places = self.places(vocabulary)
        advice = " If {} is a category, add the column to data.categorical."
        is_word = self.missing.any() and not self.is_numeric and str(self.cells.iloc[self.missing.argmax()]).strip()
        self.refuse(self.missing, f"{self.name} is missing.{advice if is_word else ''}")
        self.refuse(places < 0, f"{self.name} {{}} was not seen in training, which had {listed(vocabulary)}.")
        return places

    def refuse_spelling_variants(self, advice: str) -> None:
        """Names that differ only in case are more likely a slip than two things."""
        codes, names = self.names
        commonest: dict[str, str] = {}
        for code in np.argsort(-np.bincount(codes[codes >= 0], minlength=len(names)), kind="stable"):
            other = commonest.setdefault(names[code].casefold(), names[code])
            if other != names[code]:
                problem = f"{self.name} {{}} differs from '{other}' only in case. Use one spelling, or {advice}."
                self.refuse(codes == code, problem)
