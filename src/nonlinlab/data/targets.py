"""Labels: classes or scalars."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from nonlinlab.data.columns import Column
from nonlinlab.data.limits import MOST_CATEGORIES
from nonlinlab.errors import UserError

_TASKS = {"classification": "classes", "regression": "scalars"}
_MOST_GUESSED_CLASSES = 20


class Labels:
    """One column of classes, or any number of scalars. `task` is classification, regression or auto."""

    def __init__(self, columns: list[Column], task: str = "auto") -> None:
        if task != "auto" and task not in _TASKS:
            raise UserError(f"data.task must be auto, classification or regression, not {task!r}.")
        self.columns, self.task = columns, task

    @classmethod
    def of(cls, values: np.ndarray, source: str = "the data", task: str = "auto") -> "Labels":
        """From an array of shape [samples] or [samples, outputs]."""
        if values.ndim not in (1, 2) or values.size == 0:
            raise UserError(f"{source}: y must be [samples] or [samples, outputs], not {list(values.shape)}.")
        table = values.reshape(len(values), -1)
        names = ["label"] if table.shape[1] == 1 else [f"y{i}" for i in range(table.shape[1])]
        return cls([Column.of(column, source, name) for column, name in zip(table.T, names, strict=True)], task)

    @cached_property
    def kind(self) -> str:
        first = self.columns[0]
        if self.task == "classification" and len(self.columns) > 1:
            raise UserError(f"{first.source}: classification needs one column of labels, not {len(self.columns)}.")
        if self.task != "auto":
            return _TASKS[self.task]
        if len(self.columns) > 1:
            return "scalars"
        if not first.is_numeric:
            return "classes"
        values = first.numbers(allow_missing=True, hint=" If it is a class, set data.task=classification.")
        distinct = np.unique(values[~first.missing])
        if (distinct % 1).any():
            return "scalars"
        if len(distinct) > _MOST_GUESSED_CLASSES:
            raise UserError(
                f"{first.source}: the labels are {len(distinct)} different whole numbers. "
                "Set data.task=classification or data.task=regression."
            )
        return "classes"

    def strata(self) -> np.ndarray | None:
        return self.columns[0].names[0] if self.kind == "classes" else None

    def require(self, samples: np.ndarray) -> None:
        """Only samples outside every split may lack a label."""
        for column in self.columns:
            used = np.zeros(len(column.cells), bool)
            used[samples] = True
            column.refuse(column.missing & used, "the label is missing.")

    def describe(self, train: np.ndarray) -> dict[str, Any]:
        """The spec's fields on the target."""
        first = self.columns[0]
        if self.kind == "classes":
            classes = first.names[1]
            if not 2 <= len(classes) <= MOST_CATEGORIES:
                raise UserError(f"{first.source}: found {len(classes)} classes, but need 2 to {MOST_CATEGORIES}.")
            refuse_spelling_variants(first)
            return {"target": "classes", "out_channels": len(classes), "outputs": classes}
        values = self._scalars()[train]
        spread = values.std(0)
        return {
            "target": "scalars",
            "out_channels": len(self.columns),
            "outputs": [column.name for column in self.columns],
            "output_shift": values.mean(0).tolist(),
            "output_scale": np.where(spread > 0, spread, 1.0).tolist(),
        }

    def encode(self, target: str, outputs: list[str]) -> np.ndarray:
        wanted = 1 if target == "classes" else len(outputs)
        if len(self.columns) != wanted:
            raise UserError(f"{self.columns[0].source} has {len(self.columns)} labels a sample, the model {wanted}.")
        return self.columns[0].lookup(outputs) if target == "classes" else self._scalars()

    def contents(self) -> Iterator[np.ndarray]:
        for column in self.columns:
            codes, names = column.names
            yield from (codes, np.array(names))

    def _scalars(self) -> np.ndarray:
        return np.stack([column.numbers(allow_missing=True) for column in self.columns], 1)


def refuse_spelling_variants(column: Column) -> None:
    """Classes that differ only in case are more likely a slip than two classes."""
    codes, names = column.names
    first_spelling: dict[str, str] = {}
    for code, name in enumerate(names):
        other = first_spelling.setdefault(name.casefold(), name)
        if other != name:
            column.refuse(codes == code, f"{column.name} {{}} differs from '{other}' only in case. Use one spelling.")
