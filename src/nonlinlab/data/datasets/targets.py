"""Labels: classes, several binary labels, or scalars."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nonlinlab.data.limits import MOST_CATEGORIES
from nonlinlab.data.readers.options import Options
from nonlinlab.data.tables.columns import Column
from nonlinlab.errors import UserError, listed

TASKS = {"classification": "classes", "multilabel": "labels", "regression": "scalars"}
_POSITIVE = ("true", "yes", "positive", "active")
_FLAGS = ["0", "False", "1", "True"]
_MOST_GUESSED_CLASSES = 20


def label_columns(values: np.ndarray, source: str, name: str | None = None) -> list[Column]:
    """From an array of shape [samples] or [samples, outputs]."""
    if values.ndim not in (1, 2) or values.size == 0:
        raise UserError(f"{source}: {name or 'y'} must be [samples] or [samples, outputs], not {list(values.shape)}.")
    table = values.reshape(len(values), -1)
    names = [name or "label"] if table.shape[1] == 1 else [f"{name or 'y'}{i}" for i in range(table.shape[1])]
    return [Column.of(column, source, name) for column, name in zip(table.T, names, strict=True)]


class Labels:
    """One column of classes, or any number of binary labels or scalars. Of several, a sample may lack some.

    Args:
        task: classification, multilabel, regression or auto.
        classes: by default the labels of the samples that are in the split.
        unlabelled: labels that say that a sample has none, which leaves it out of the split.
        doubts: ask before taking a negative code, or a name for each sample, for a class.
        positive: which of two classes is, if the user has said so.
    """

    is_inferred = False  # whether the reader took these columns without being told

    def __init__(
        self,
        columns: list[Column],
        task: str = "auto",
        classes: Sequence[str] = (),
        unlabelled: Sequence[str] = (),
        doubts: bool = False,
        positive: Sequence[str] = (),
    ) -> None:
        if task != "auto" and task not in TASKS:
            raise UserError(f"data.task must be auto, classification, multilabel or regression, not {task!r}.")
        if classes and task in ("regression", "multilabel"):
            raise UserError(f"data.classes has no meaning for data.task={task}.")
        self.given = [replace(column, meant=classes) for column in columns] if classes else columns
        self.task, self.doubts, self.marks = "classification" if classes else task, doubts, _as_column(unlabelled)
        self.classes, self.positive = (_as_column(names).literal().names[1] for names in (classes, positive))
        self.written: Sequence[str] = [column.name for column in columns]

    @classmethod
    def of(cls, values: np.ndarray, source: str = "the data", task: str = "auto") -> Labels:
        """From an array of shape [samples] or [samples, outputs]."""
        return cls(label_columns(values, source), task)

    @classmethod
    def read(cls, columns: list[Column], options: Options, names: Sequence[str], task: str | None = None) -> Labels:
        """From a user's file, in which they are called `names`. `task` is the one that its format implies."""
        chosen = task if task and options.task == "auto" and not options.classes else options.task
        labels = cls(columns, chosen, options.classes, options.unlabelled, task is None, options.positive)
        labels.written = names
        return labels

    @property
    def name(self) -> str:
        return listed(self.written)

    @cached_property
    def columns(self) -> list[Column]:
        """Classes that were given one-hot are one column of the given columns' names."""
        first = self.given[0]
        if self.task != "classification" or len(self.given) == 1:
            return self.given
        if not self.are_flags() or (flags := self._flags()).sum(1).max() > 1:
            raise UserError(
                f"{first.source}: classification needs one label for a sample, not {len(self.given)}. "
                "Choose a column with data.label, or give one-hot rows."
            )
        names = np.array(["", *(column.name for column in self.given)])[(flags.argmax(1) + 1) * flags.any(1)]
        return [Column(pd.Series(names, first.cells.index), first.source, "label")]

    def are_flags(self) -> bool:
        return all({*column.names[1]} - {*self.marks.names[1]} <= {*_FLAGS} for column in self.given)

    def _flags(self) -> np.ndarray:
        return np.stack([column.places(_FLAGS) >= 2 for column in self.given], 1)

    def _marked(self, column: Column) -> np.ndarray:
        if not len(self.marks.cells):
            return np.zeros(len(column.cells), bool)
        return (column.places(self.marks.names[1]) >= 0) | (column.missing & self.marks.missing.any())

    @cached_property
    def _absent(self) -> np.ndarray:
        """[samples, columns]. Among several labels an empty cell is usual, but a single one must be marked."""
        return np.stack([self._marked(c) | (c.missing & (len(self.columns) > 1)) for c in self.columns], 1)

    @cached_property
    def unlabelled(self) -> np.ndarray:
        """Whether each sample has no label at all."""
        return np.asarray(self._absent.all(1))

    @cached_property
    def kind(self) -> str:
        first = self.columns[0]
        if self.task != "auto":
            return TASKS[self.task]
        if len(self.columns) > 1:
            if not self.are_flags():
                return "scalars"
            if self._absent[~self.unlabelled].any() or self._flags().sum(1).max() > 1:
                return "labels"
            raise UserError(
                f"{first.source}: the {len(self.columns)} labels of a sample are all 0 or 1, and never two are 1. For "
                "one-hot classes set data.task=classification; for separate labels, multilabel; or else regression."
            )
        known = self._known(first)
        if not known.is_numeric:
            return "classes"
        values = known.numbers(allow_missing=True, hint=" If it is a class, set data.task=classification.")
        distinct = np.unique(values[~known.missing])
        if (distinct % 1).any():
            return "scalars"
        if len(distinct) > _MOST_GUESSED_CLASSES:
            raise UserError(
                f"{first.source}: the labels are {len(distinct)} different whole numbers. "
                "Set data.task=classification or data.task=regression."
            )
        return "classes"

    def _known(self, column: Column) -> Column:
        return replace(column, cells=column.cells[~self.unlabelled]) if self.unlabelled.any() else column

    def strata(self) -> np.ndarray | None:
        return self.columns[0].names[0] if self.kind == "classes" else None

    def require(self, samples: np.ndarray, classes: Sequence[str] = ()) -> None:
        """Only samples outside every split may lack a label, or have one that is none of a model's `classes`."""
        used = np.zeros(len(self.unlabelled), bool)
        used[samples] = True
        for column in self.columns if len(self.columns) == 1 else ():
            advice = "To leave such samples out, set data.unlabelled=[NA]; if {} is a class, list all in data.classes."
            column.refuse(column.missing & used, f"the label is missing. {advice}")
        if classes := list(classes or self.classes):
            unknown = (self.columns[0].places(classes) < 0) & used
            self.columns[0].refuse(unknown, f"the label {{}} is none of the model's classes: {listed(classes)}.")

    def describe(self, train: np.ndarray, used: np.ndarray | None = None) -> dict[str, Any]:
        """The spec's fields on the target. `used` are the samples of all parts of the split."""
        if len(self.marks.cells) and not any(self._marked(column).any() for column in self.columns):
            raise UserError(
                f"data.unlabelled is set, but no label in {self.columns[0].source} is {listed(self.marks.cells)}."
            )
        target = self._describe(train, used)
        target |= {"target": self.kind, "label_columns": list(self.written) * self.is_inferred}
        if self.kind == "classes" and len(target["outputs"]) == 2:
            target["positive"] = self._positive(target["outputs"], train)
        elif self.positive:
            raise UserError("data.positive has a meaning only for two classes.")
        return target | {"out_channels": len(target["outputs"])}

    def _describe(self, train: np.ndarray, used: np.ndarray | None) -> dict[str, Any]:
        if self.kind == "classes":
            classes = self.classes or self._classes(used)
            if not 2 <= len(classes) <= MOST_CATEGORIES:
                source = self.columns[0].source
                raise UserError(f"{source}: found {len(classes)} classes, but need 2 to {MOST_CATEGORIES}.")
            return {"outputs": classes}
        values, names = self.encode(self.kind)[train].astype(np.float64), [column.name for column in self.columns]
        if (empty := np.isnan(values).all(0)).any():
            raise UserError(f"{self.columns[0].source}: no training sample has a value of {names[empty.argmax()]}.")
        mean, spread = np.nanmean(values, 0), np.nanstd(values, 0)
        constant = spread <= 1e-14 * abs(mean)
        if constant.all() and len(train) > 1:
            raise UserError(
                f"{self.columns[0].source}: {self.columns[0].name} is {mean[0]:g} in every training sample, "
                "so there is nothing to learn."
            )
        if self.kind == "labels":
            return {"outputs": list(self.written) if len(self.written) == len(names) else names}
        return {
            "outputs": names,
            "output_shift": mean.tolist(),
            # A constant's spread is rounding, and in those units any other value would swamp the loss.
            "output_scale": np.where(constant, np.where(mean == 0, 1.0, abs(mean).clip(max=1)), spread).tolist(),
        }

    def _positive(self, classes: list[str], train: np.ndarray) -> int:
        """Unless the user says: a word such as yes, the greater of two numbers, or else the rarer in training."""
        if self.positive and self.positive[0] not in classes:
            raise UserError(f"data.positive is {self.positive[0]}, but the classes are {listed(classes)}.")
        if said := self.positive or [name for name in classes if name.lower() in _POSITIVE]:
            return classes.index(said[0])
        if self._known(self.columns[0]).is_numeric:
            return 1
        return int(2 * (self.columns[0].places(classes)[train] == 1).sum() <= len(train))

    def _classes(self, used: np.ndarray | None) -> list[str]:
        column = self.columns[0] if used is None else replace(self.columns[0], cells=self.columns[0].cells.iloc[used])
        codes, classes = column.names
        column.refuse_spelling_variants("list the classes in data.classes")
        negative = [name for name in classes if name[0] == "-" and name[1:].isdigit()]
        if self.doubts and len(negative) == 1 and len(classes) > 2:
            column.refuse(
                codes == classes.index(negative[0]),
                f"the label is {{}}. If that marks a sample with no label, set data.unlabelled=[{negative[0]}]; "
                f"if it is a class, data.classes=[{','.join(classes)}].",
            )
        alone = int((np.bincount(codes[codes >= 0]) == 1).sum())
        if self.doubts and alone > max(3, len(codes) / 2):
            raise UserError(
                f"{column.source}: in {self.name}, {alone:,} of {len(codes):,} samples are each their own class. "
                "Name another column with data.label, or for numbers set data.task=regression."
            )
        return classes

    def encode(self, target: str, outputs: list[str] | None = None) -> np.ndarray:
        """Each sample's class; or [samples, outputs], with NaN where a value is missing."""
        wanted = 1 if target == "classes" else len(outputs or self.columns)
        if len(self.columns) != wanted:
            raise UserError(f"{self.columns[0].source} has {len(self.columns)} labels a sample, the model {wanted}.")
        if target == "classes":
            return self.columns[0].places(outputs or [])
        values = np.full(self._absent.shape, np.nan, np.float32 if target == "labels" else np.float64)
        for place, (whole, absent) in enumerate(zip(self.columns, self._absent.T, strict=True)):
            column = replace(whole, cells=whole.cells[~absent]) if absent.any() else whole
            values[~absent, place] = _zero_or_one(column) if target == "labels" else column.numbers(allow_missing=True)
        return values

    def contents(self) -> Iterator[np.ndarray]:
        for column in self.columns:
            codes, names = column.names
            yield from (codes, np.array(names))


def _zero_or_one(column: Column) -> np.ndarray:
    places = column.places(_FLAGS)
    column.refuse((places < 0) & ~column.missing, f"{column.name} is {{}}, not 0, 1 or empty.")
    return np.where(places < 0, np.nan, places // 2)


def _as_column(words: Sequence[str]) -> Column:
    """So that a label in the config is spelt as one in a file is."""
    return Column.of(np.array(words, dtype=object), "the config", "label")
