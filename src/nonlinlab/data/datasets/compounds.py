"""Molecules from SMILES: graphs of which some may be unreadable, without harm to the others."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nonlinlab.data.datasets.dataset import Spec
from nonlinlab.data.datasets.features import Features
from nonlinlab.data.datasets.graphs import Graphs
from nonlinlab.data.readers.chemistry import Parsed, names_of
from nonlinlab.data.tables.columns import Column
from nonlinlab.errors import UserError, listed

_MOST_ROWS_NAMED = 100


@dataclass(kw_only=True)
class Compounds(Graphs):
    smiles: Column
    parsed: Parsed
    unwanted: set[str]  # features that the user has left out

    @classmethod
    def of(cls, smiles: Column, parsed: Parsed, unwanted: set[str], **more: Any) -> Compounds:
        structure = _structure(smiles, parsed, unwanted)
        return cls(smiles=smiles, unwanted=unwanted, directed=False, source=smiles.source, **structure, **more)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.problems = self.parsed.problems
        self.scaffolds = pd.factorize(np.array(self.parsed.scaffolds, object))[0] if self.parsed.scaffolds else None

    def echoed(self) -> dict[str, list[str]]:
        return {"smiles": self.smiles.written.tolist()}

    def describe(self, train: np.ndarray, used: np.ndarray | None = None) -> Spec:
        if 2 * len(self.problems) > len(self):
            raise UserError(f"{self.source}: most of {self.smiles.name} cannot be read. {self._skipped()}.")
        return super().describe(train, used)

    def known_to(self, spec: Spec, trained_only: bool) -> Compounds:
        problems: dict[int, str] = {}
        owners = {"x": self.ptr, "edge_attr": self.edge_ptr}
        for name, features in {"x": self.nodes, "edge_attr": self.edge_features}.items():
            categories = spec.encodings[name]["categories"] if name in spec.encodings else {}
            for column in (c for c in (features.categorical if features else ()) if c.name in categories):
                untrained = spec.untrained.get(column.name, ()) if trained_only else ()
                rows = np.flatnonzero(column.places([v for v in categories[column.name] if v not in untrained]) < 0)
                samples = np.searchsorted(owners[name], rows, "right") - 1
                for sample, value in zip(samples.tolist(), column.cells.iloc[rows], strict=True):
                    problems.setdefault(sample, f"{column.name.removeprefix('edges.')} {value} was not in training")
        if not problems:
            return self
        return replace(self, **_structure(self.smiles, self.parsed.without(problems), self.unwanted))

    def overview(self, spec: Spec) -> dict[str, str]:
        return super().overview(spec) | ({"skipped": self._skipped()} if self.problems else {})

    def _skipped(self) -> str:
        rows = defaultdict(list)
        for sample, problem in self.problems.items():
            rows[problem].append(self.smiles.cells.index[sample])
        parts = [f"row{'s' * (len(own) > 1)} {listed(own, _MOST_ROWS_NAMED)}: {why}" for why, own in rows.items()]
        return f"{len(self.problems):,} of {len(self):,} rows; {'; '.join(parts)}"


def _structure(smiles: Column, parsed: Parsed, unwanted: set[str]) -> dict[str, Any]:
    """The fields that follow from the molecules."""

    def columns(features: dict[str, np.ndarray], counts: np.ndarray, prefix: str) -> list[Column]:
        rows = pd.Index(np.repeat(smiles.cells.index.to_numpy(np.int32), counts))
        kept = {name: names_of(name, values) for name, values in features.items() if name not in unwanted}
        cells = {name: pd.Series(pd.Categorical.from_codes(*coded), rows) for name, coded in kept.items()}
        return [Column(own, smiles.source, prefix + name) for name, own in cells.items()]

    bonds = columns(parsed.bonds, parsed.bond_counts, "edges.")
    return {
        "parsed": parsed,
        "sizes": parsed.sizes,
        "edges": parsed.ends + np.repeat(np.cumsum(parsed.sizes) - parsed.sizes, parsed.bond_counts),
        "categorical": columns(parsed.atoms, parsed.sizes, ""),
        "edge_features": Features(parsed.ends.shape[1], categorical=bonds) if bonds else None,
    }
