"""The user's choices, which every reader takes, and the record of what a reader did with them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nonlinlab.errors import UserError, listed

ROLES = (
    "graph", "node", "id", "source", "target", "weight", "label", "split", "train", "val", "test",
    "adjacency", "x", "y", "numbers", "positions", "forces", "energy", "stress", "cell", "smiles",
)  # fmt: skip
NAME_LISTS = ("label", "ignore", "keep", "categorical", "edge_features", "graph_features", "scalars", "group")


def column_key(name: object) -> str:
    """`Graph ID`, `graph-id` and `graph_id` are one column."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", str(name)).strip(' \t\xa0"#\ufeff').casefold())


@dataclass
class Reading:
    """What a reader found, for the lines that every run prints."""

    split: str = "the data's own"  # where the data's own split came from
    target: str = ""  # the name of the vectors
    unused: list[str] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)  # inherited names that this data lacks


class Options:
    """The keys of a `data=` config; docs/data.md explains each.

    Args:
        resplit: the data's own split will not be used, so it need not be readable.
        inherited: set when reading for a trained model. Then `keep` names all its features, and these names, which
            come from its run, need not be in this data.
    """

    def __init__(
        self,
        task: str = "auto",
        label: str | Sequence[str] | None = None,
        classes: Sequence[Any] = (),
        unlabelled: Sequence[Any] = (),
        columns: Mapping[str, Any] | None = None,
        ignore: Sequence[str] = (),
        keep: Sequence[str] = (),
        categorical: Sequence[str] = (),
        edge_features: Sequence[str] = (),
        graph_features: Sequence[str] = (),
        scalars: Sequence[str] = (),
        group: str | None = None,
        positive: Any = None,
        directed: bool | None = None,
        split_codes: Sequence[str] = (),
        resplit: bool = False,
        inherited: Collection[str] | None = None,
    ) -> None:
        if not isinstance(columns, Mapping | None):
            raise UserError("data.columns takes a role and a name, as in data.columns.source=NAME.")
        self.columns = {role: str(name) for role, name in (columns or {}).items() if name is not None}
        if unknown := [role for role in self.columns if role not in ROLES]:
            raise UserError(f"There is no key data.columns.{unknown[0]}. The roles are: {', '.join(ROLES)}.")
        if not (directed is None or isinstance(directed, bool)):
            raise UserError(f"data.directed must be true or false, not {directed!r}.")
        labels = list(filter(None, map(_names, [label, self.columns.pop("label", None), self.columns.pop("y", None)])))
        if len(labels) > 1:
            raise UserError("data.label, data.columns.label and data.columns.y each name the label. Give one.")
        self.label = labels[0] if labels else []
        self.task, self.directed, self.resplit, self.inherited = task, directed, resplit, inherited
        self.classes, self.unlabelled, self.split_codes = _names(classes), _names(unlabelled), _names(split_codes)
        self.ignore, self.keep, self.categorical = _names(ignore), _names(keep), _names(categorical)
        self.edge_features, self.graph_features = _names(edge_features), _names(graph_features)
        self.scalars, self.group, self.positive = _names(scalars), _names(group), _names(positive)
        if several := [option for option in ("group", "positive") if len(getattr(self, option)) > 1]:
            raise UserError(f"data.{several[0]} takes one name, not a list.")
        self._keys = {option: set(map(column_key, getattr(self, option))) for option in NAME_LISTS}
        self.reading = Reading()
        self.matched: set[tuple[str, str]] = set()  # each option with a name that it has been applied to
        self.found: list[str] = []  # the names of everything in the data

    @classmethod
    def without(cls, lacking: Collection[str], **choices: Any) -> Options:
        """For a kind of data that has no use for the options `lacking`."""
        if given := [name for name in choices if name in lacking]:
            raise UserError(f"There is no key data.{given[0]} for this kind of data.")
        return cls(**choices)

    def is_directed(self, default: bool) -> bool:
        return default if self.directed is None else self.directed

    def says(self, option: str, *spellings: str) -> bool:
        """Whether the list `option` holds one of these names, which then counts as found."""
        hits = self._keys[option].intersection(map(column_key, spellings))
        self.matched |= {(option, key) for key in hits}
        return bool(hits)

    def close(self, source: object, unused: Iterable[str] = ()) -> Reading:
        """Refuse a name that nothing in the data answered to."""
        named = [(option, name) for option in NAME_LISTS for name in getattr(self, option)]
        for option, name in [*((f"columns.{role}", name) for role, name in self.columns.items()), *named]:
            if (option, column_key(name)) in self.matched:
                continue
            if name not in (self.inherited or ()):
                raise UserError(
                    f"data.{option} names {name}, but {source} has no such column or array that it applies to. "
                    f"It has: {listed(dict.fromkeys(self.found), 30)}."
                )
            self.reading.absent.append(name)
        self.reading.unused += unused
        return self.reading


def _names(value: Any) -> list[str]:
    values = [] if value is None else value if isinstance(value, list | tuple) else [value]
    return ["null" if name is None else str(name) for name in values]
