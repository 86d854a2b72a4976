"""A split that the data itself marks: with a column of parts, or with a mask or list of indices for each part."""

import re
from itertools import combinations

import numpy as np

from nonlinlab.data.datasets.dataset import Split
from nonlinlab.data.readers.arrays import Arrays
from nonlinlab.data.readers.options import column_key
from nonlinlab.data.tables.columns import Column
from nonlinlab.data.tables.fields import Fields
from nonlinlab.data.tables.table import Table
from nonlinlab.errors import UserError, listed

_PARTS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_PARTS |= dict.fromkeys(("val", "valid", "validation", "dev"), "val")
_PARTS |= dict.fromkeys(("holdout", "hold_out", "heldout", "held_out"), "test")
_AFFIX = "is|in|masks?|idx|ids?|index|indices|set"
_MARK = re.compile(rf"(?:(?:{_AFFIX})[_.]?)?({'|'.join(_PARTS)})(?:[_.]?(?:{_AFFIX})(?:[_.]?\d+)?)?")
_ARRAYS_OF_PARTS = ("splits", "set", "subset", "partition")
_YES, _NO = {"1", "true", "t", "yes", "y", "x"}, {"0", "false", "f", "no", "n"}


def part_named(name: str) -> str | None:
    """`val` for val, Validation, val_mask, idx_val, is_dev and the like."""
    match = _MARK.fullmatch(column_key(name))
    return _PARTS[match[1]] if match else None


def lists_ids(name: str) -> bool:
    """Whether a part of this name may hold the samples' ids, and not their places."""
    return bool({"id", "ids"}.intersection(re.split("[_.]", column_key(name))))


def claim_marks(fields: Fields) -> dict[str, str]:
    """Take every field that marks a split. Each name comes with its part, or with `split` if it names the parts."""
    roles = [role for role in ("split", *Split._fields) if role in fields.options.columns]
    chosen = {name: role for role in roles if (name := fields.claim(role)) is not None}
    found = {}
    for name in list(fields.left):
        role = _role(fields, name)
        if role and not fields.options.says("keep", name):
            found[name] = role
            del fields.left[name]
    # What the user has named stands. Of the rest, only masks for other parts can join it.
    rivals = {*chosen.values(), "split"} if "split" not in chosen.values() else {"split", *Split._fields}
    passed_over = [name for name, role in found.items() if chosen and role in rivals]
    fields.options.reading.unused += [f"{name}, which marks another split" for name in passed_over]
    return chosen | {name: role for name, role in found.items() if name not in passed_over}


def _role(fields: Fields, name: str) -> str | None:
    key, part = column_key(name), part_named(name)
    if key == "split" or (isinstance(fields, Arrays) and key in _ARRAYS_OF_PARTS):
        return "split"
    if not isinstance(fields, Table) or (column := fields.column[name]).holds_lists:
        return part
    if part and ("mask" in key or _words(column) <= _YES | _NO):  # a column of measurements may be called val
        return part
    parts = set() if column.holds_numbers else {_PARTS.get(word) for word in _words(column)}
    return "split" if parts == {"test"} or ("train" in parts and parts & {"val", "test"}) else None


def _words(column: Column) -> set[str]:
    """In lower case, if there are few enough for marks."""
    return {name.lower() for name in column.names[1]} if len(column.distinct[1]) <= 20 else {""}


def read_split(fields: Fields, count: int) -> Split | list[Split] | None:
    """The marked split, or a list of them where the marks have a row for each of several."""
    marks = claim_marks(fields)
    try:
        return _marked_split(fields, marks, count) if marks else None
    except UserError:
        if not fields.options.resplit:
            raise
    fields.options.reading.unused += marks
    return None


def _marked_split(fields: Fields, marks: dict[str, str], count: int) -> Split | list[Split]:
    options, roles = fields.options, list(marks.values())
    if len(set(roles)) < len(roles) or ("split" in roles and len(roles) > 1):
        raise UserError(
            f"{fields.source} marks a split in several ways: {listed(marks)}. "
            "Choose with data.columns.split=NAME, or with data.columns.train, val and test."
        )
    options.reading.split = f"{fields.noun}{'s' * (len(marks) > 1)} {listed(marks)}"
    if roles == ["split"]:
        splits = [from_column(column, options.split_codes) for column in fields.columns(next(iter(marks)), count)]
    else:
        members = {part: _members(fields, name, count) for name, part in marks.items()}
        if len({len(rows) for rows in members.values()} - {1}) > 1:
            raise UserError(f"{fields.source}: {listed(marks)} hold different numbers of splits.")
        if set(members) == {"train"}:  # all else is held out
            members["test"] = [np.setdiff1d(np.arange(count), train) for train in members["train"]]
            options.reading.split += ", with all others to test"
        folds = range(max(map(len, members.values())))
        # WikiCS, for one, has many training masks and a single test mask.
        splits = [from_parts({p: rows[f % len(rows)] for p, rows in members.items()}, count) for f in folds]
    for split in splits:
        require_disjoint(split, np.arange(1, count + 1), f"{fields.source} puts row")
    return splits if len(splits) > 1 else splits[0]


def _members(fields: Fields, name: str, count: int) -> list[np.ndarray]:
    """The part's samples, for each split that the field holds."""
    if isinstance(fields, Arrays) and (indices := _indices(fields, name, count)) is not None:
        return indices
    members = []
    for column in fields.columns(name, count):
        codes, names = column.names
        yes, no = (
            np.isin(codes, [i for i, word in enumerate(names) if word.lower() in words]) for words in (_YES, _NO)
        )
        column.refuse((codes >= 0) & ~yes & ~no, f"{column.name} is {{}}, not true or false.")
        members.append(np.flatnonzero(yes))
    return members


def _indices(arrays: Arrays, name: str, count: int) -> list[np.ndarray] | None:
    """If the array lists the part's samples, and is no mask."""
    if lists_ids(name) and {"id", "ids"} & set(map(column_key, arrays.names)):
        raise UserError(f"{arrays.source}: {name} may hold ids or places. Give a mask, or a file in data.split.")
    array = arrays.load(name)
    if array.dtype.kind not in "iu" or (count in array.shape and np.isin(array, (0, 1)).all()):
        return None
    if array.ndim not in (1, 2) or not np.isin(array, np.arange(count)).all():
        raise UserError(f"{arrays.source}: {name} must be a mask of {count}, or indices from 0 to {count - 1}.")
    return [np.unique(row).astype(np.int64) for row in np.atleast_2d(array)]


def from_parts(parts: dict[str, np.ndarray], count: int) -> Split:
    """Where no training samples are named, all that are not held out train."""
    val, test = (parts.get(name, np.zeros(0, np.int64)) for name in ("val", "test"))
    return Split(parts["train"] if "train" in parts else np.setdiff1d(np.arange(count), np.r_[val, test]), val, test)


def from_column(column: Column, split_codes: list[str]) -> Split:
    """Samples whose cell is empty belong to no part. The numbers 0, 1, … stand for the parts `split_codes`."""
    if unknown := [word for word in split_codes if word.lower() not in _PARTS]:
        raise UserError(f"data.split_codes must list train, val or test, not {unknown[0]}.")
    meanings = _PARTS | {str(code): _PARTS[word.lower()] for code, word in enumerate(split_codes)}
    codes, names = column.names
    parts = np.array([*(meanings.get(name.lower(), "?") for name in names), ""])[codes]
    advice = " Say what 0, 1, … stand for, as in data.split_codes=[train,test]." if column.is_numeric else ""
    column.refuse(parts == "?", f"{column.name} is {{}}, not train, val or test.{advice}")
    return Split(*(np.flatnonzero(parts == part) for part in Split._fields))


def require_disjoint(split: Split, names: np.ndarray, culprit: str) -> None:
    for a, b in combinations(split, 2):
        if len(shared := np.intersect1d(a, b)):
            raise UserError(f"{culprit} {names[shared[0]]} in two parts of the split.")
