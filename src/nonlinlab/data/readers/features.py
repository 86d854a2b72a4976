"""Which of a file's columns become features, and of which kind."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from nonlinlab.data.datasets.features import Features
from nonlinlab.data.readers.arrays import Arrays
from nonlinlab.data.readers.options import Options
from nonlinlab.data.tables.columns import Column
from nonlinlab.data.tables.fields import Fields
from nonlinlab.data.tables.table import Table

Named = tuple[str, list[Column], bool]
"""A field that the user has named, its columns, and whether its format holds categories as these do."""


def as_arguments(nodes: Features) -> dict[str, Any]:
    """Those of `Graphs`."""
    return {name: value for name, value in vars(nodes).items() if name != "count"}


def from_table(nodes: Table, order: np.ndarray) -> Features:
    """Every column that has no role, in the rows' `order`. A trained model takes only its own."""
    options, chosen, vouched = nodes.options, [], []
    for name in list(nodes.left):
        whole = nodes.column[name]
        if nodes.leave_out(name) or (name == nodes.grouping and not options.says("keep", name)):
            continue
        for column in whole.parts():
            kept, is_category = (options.says(option, name, column.name) for option in ("keep", "categorical"))
            if not (kept or is_category) and (options.inherited is not None or column.missing.all()):
                continue
            if column is not whole and options.says("ignore", column.name):
                continue
            nodes.left.pop(name, None)
            vouched += [column.name] * (kept or is_category)
            chosen.append((column, is_category))
    return _by_kind(chosen, len(order), options, vouched).take(order)


def _by_kind(chosen: list[tuple[Column, bool]], count: int, options: Options, vouched: list[str]) -> Features:
    """Each column comes with whether it is said to be categorical. Text is so anyway, unless a model had numbers."""
    numeric, categorical = [], []
    for column, is_category in chosen:
        if is_category or (options.inherited is None and not column.is_numeric):
            categorical.append(column.literal() if is_category and not column.is_numeric else column)
        else:
            numeric.append(column)
    hint = " If it is a category, add its name to data.categorical." * (options.inherited is None)
    numbers = np.stack([column.numbers(hint=hint) for column in numeric], 1) if numeric else None
    return Features(count, numbers, [column.name for column in numeric], categorical, vouched)


def from_matrix(x: np.ndarray | None, source: str, name: str, options: Options, has_codes: bool = False) -> Features:
    """The columns of the array `name`, [nodes, features], which are called x0, x1 and so on.

    With `has_codes` they are categories, but for those that the user keeps, and those of only 0 and 1.
    """
    if x is None:
        return Features(0, vouched=[])
    names = [f"x{place}" for place in range(x.shape[1])]
    options.found += names
    ignored, kept, said = (
        {own for own in names if options.says(option, own, name)} for option in ("ignore", "keep", "categorical")
    )
    options.reading.unused += [name] if names and len(ignored) == len(names) else sorted(ignored)
    categories = said
    if has_codes and options.inherited is None:
        categories = said | {names[place] for place in np.flatnonzero(((x != 0) & (x != 1)).any(0))} - kept
    used = [(place, own) for place, own in enumerate(names) if own not in ignored]
    places = [place for place, own in used if own not in categories]
    return Features(
        len(x),
        None if not places else x if len(places) == len(names) else x[:, places],
        [names[place] for place in places],
        [Column.of(x[:, place], source, own) for place, own in used if own in categories],
        [*kept, *said],
    )


def further(owner: str, named: Iterable[Named], options: Options) -> Features | None:
    """The features of the `owner`, edges or graphs."""
    chosen, vouched = [], []
    for name, columns, has_codes in named:
        for column in columns:
            full = f"{owner}.{column.name}"
            # A trained model's lists also hold its nodes' features, which may have the same short names.
            spellings = [full, name, column.name] if options.inherited is None else [full]
            kept, said = (options.says(option, *spellings) for option in ("keep", "categorical"))
            if options.says("ignore", full, name, column.name):
                options.reading.unused.append(f"{column.name} in {owner}")
                continue
            vouched += [full] * (kept or said)
            chosen.append((replace(column, name=full), said or (has_codes and not kept)))
    return _by_kind(chosen, len(chosen[0][0].cells), options, vouched) if chosen else None


def named_columns(table: Table | None, owner: str) -> Features | None:
    if table is None:
        return None
    return further(owner, ((name, table.column[name].parts(), False) for name in _claim(table, owner)), table.options)


def named_arrays(
    arrays: Arrays, owner: str, rows_of: Callable[[str], np.ndarray], usual: str | None = None
) -> Features | None:
    """`rows_of` gives an array with a row for each edge or graph. One of integers holds categories."""
    named = []
    for name in _claim(arrays, owner) or filter(None, [usual and arrays.claim(None, usual)]):
        rows = rows_of(name)
        rows = rows.reshape(len(rows), int(np.prod(rows.shape[1:])))
        names = [name] if rows.shape[1] == 1 else [f"{name}_{place}" for place in range(rows.shape[1])]
        columns = [Column.of(values, arrays.source, own) for values, own in zip(rows.T, names, strict=True)]
        named.append((name, columns, rows.dtype.kind in "iu"))
    return further(owner, named, arrays.options)


def _claim(fields: Fields, owner: str) -> list[str]:
    option = f"{owner[:-1]}_features"
    names = [name for wanted in getattr(fields.options, option) if (name := fields.claim(None, wanted))]
    return [name for name in names if fields.options.says(option, name)]
