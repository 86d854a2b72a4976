"""Which of a file's columns become node features, and of which kind."""

from dataclasses import replace
from typing import Any

import numpy as np

from nonlinlab.data.readers.options import Options
from nonlinlab.data.tables.columns import Column
from nonlinlab.data.tables.table import Table

Features = dict[str, Any]
"""The arguments of `Graphs` that describe them."""


def from_table(nodes: Table, order: np.ndarray) -> Features:
    """Every column that has no role, in the rows' `order`. A trained model takes only its own."""
    options, numeric, categorical, vouched = nodes.options, [], [], []
    for name in list(nodes.left):
        whole = nodes.column[name]
        if nodes.leave_out(name):
            continue
        for column in whole.entries() if whole.holds_lists else [whole]:
            kept, is_category = (options.says(option, name, column.name) for option in ("keep", "categorical"))
            if not (kept or is_category) and (options.inherited is not None or column.missing.all()):
                continue
            if column is not whole and options.says("ignore", column.name):
                continue
            nodes.left.pop(name, None)
            vouched += [column.name] * (kept or is_category)
            if is_category or (options.inherited is None and not column.is_numeric):
                literal = column.literal() if is_category and not column.is_numeric else column
                categorical.append(replace(literal, cells=column.cells.iloc[order]))
            else:
                numeric.append(column)
    hint = " If it is a category, add its name to data.categorical." * (options.inherited is None)
    return {
        "numeric": np.stack([column.numbers(hint=hint)[order] for column in numeric], 1) if numeric else None,
        "numeric_names": [column.name for column in numeric],
        "categorical": categorical,
        "vouched": vouched,
    }


def from_matrix(x: np.ndarray | None, source: str, name: str, options: Options) -> Features:
    """The columns of the array `name`, [nodes, features], which are called x0, x1 and so on."""
    if x is None:
        return {"vouched": []}
    names = [f"x{place}" for place in range(x.shape[1])]
    options.found += names
    ignored, kept, categories = (
        {own for own in names if options.says(option, own, name)} for option in ("ignore", "keep", "categorical")
    )
    options.reading.unused += [name] if names and len(ignored) == len(names) else sorted(ignored)
    used = [(place, own) for place, own in enumerate(names) if own not in ignored]
    places = [place for place, own in used if own not in categories]
    return {
        "numeric": None if not places else x if len(places) == len(names) else x[:, places],
        "numeric_names": [names[place] for place in places],
        "categorical": [Column.of(x[:, place], source, own) for place, own in used if own in categories],
        "vouched": [*kept, *categories],
    }
