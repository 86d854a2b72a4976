"""The named parts of a file, columns or arrays, and which of them plays each role."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from nonlinlab.data.readers.options import Options, column_key
from nonlinlab.data.tables.columns import Column
from nonlinlab.errors import UserError, listed


class Fields(ABC):
    """Each name is taken once. Those `left` at the end are features, or are reported as unused."""

    noun: str
    grouping: str | None = None  # the field that `groups` has found

    def __init__(self, source: str, names: Iterable[str], options: Options) -> None:
        self.source, self.options, self.names = source, options, list(names)
        self.left = dict.fromkeys(self.names)
        self._by_key: dict[str, list[str]] = {}
        for name in self.names:
            self._by_key.setdefault(column_key(name), []).append(name)
        options.found += self.names

    @abstractmethod
    def columns(self, name: str, count: int) -> list[Column]:
        """The field as one or more columns, with a cell for each of `count` samples."""

    def find(self, name: str) -> str | None:
        """The field of that name, in another letter case if need be."""
        spellings = [own for own in self._by_key.get(column_key(name), ()) if own in self.left]
        return name if name in spellings else next(iter(spellings), None)

    def claim(self, role: str | None, *usual: str) -> str | None:
        """Take the field that `data.columns` names for the role, or else the first of the usual names."""
        named = self.options.columns.get(role or "")
        name = None if named is None else self.find(named)
        if name is not None:
            self.options.matched.add((f"columns.{role}", column_key(name)))
        else:
            name = next((found for found in map(self.find, usual) if found is not None), None)
        if name is not None:
            del self.left[name]
        return name

    def demand(self, role: str | None, *usual: str) -> str:
        name = self.claim(role, *usual)
        if name is None:
            wanted = self.options.columns.get(role or "", " or ".join(usual))
            advice = f" To name another, set data.columns.{role}=NAME." if role else ""
            raise UserError(
                f"{self.source} has no {self.noun} named {wanted}. It has: {listed(self.names, 30)}.{advice}"
            )
        return name

    def claim_labels(self, *usual: str) -> list[str]:
        """Take the fields that `data.label` names, or else the first of the usual names that is no feature."""
        features = set(map(column_key, self.options.keep))
        usual = tuple(name for name in usual if name not in features)
        names = [self.claim(None, name) for name in self.options.label] or [self.claim(None, *usual)]
        for name in filter(None, names):
            self.options.says("label", name)
        return [] if None in names else [str(name) for name in names]

    def groups(self, count: int) -> Column | None:
        """The field that `data.group` names. It may have another role too, but is no node's feature unless kept."""
        name = next((name for name in self.names if self.options.says("group", name)), None)
        if name is None:
            return None
        column, *more = self.columns(name, count)
        if more:
            raise UserError(f"{self.source}: {name} must have one group for each sample.")
        column = column if column.holds_numbers else column.literal()
        column.refuse(column.missing, f"{column.name} is missing.")
        self.grouping = name
        return column

    def leave_out(self, name: str | None) -> bool:
        """Whether `data.ignore` names this field."""
        return name is not None and self.options.says("ignore", name)

    def unused(self, place: str = "") -> list[str]:
        for name in self.names:
            self.leave_out(name)  # to ignore what is no feature anyway is no mistake
        return [f"{name}{place and f' in {place}'}" for name in self.left if name != self.grouping]
