"""A run's data: read, split and described. `nonlinlab inspect` stops here."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from nonlinlab.config import Config
from nonlinlab.data import Spec
from nonlinlab.data.datasets.bounds import fit_bounds
from nonlinlab.data.datasets.overview import overview
from nonlinlab.data.datasets.signatures import among
from nonlinlab.runs import Summary
from nonlinlab.training.reading import read_data, split_data
from nonlinlab.training.seen import Seen


class Described:
    """A run that is resumed keeps its `stored` spec, by which its weights were trained."""

    def __init__(self, section: Config, stored: Spec | None = None) -> None:
        self.section, self.stored = section, stored
        self.data, self.origin = read_data(section), list[str]()
        self.split = split_data(self.data, section, self.origin.append)
        self.fingerprint = self.data.fingerprint(self.split)

    @cached_property
    def _fitted(self) -> Spec:
        spec = self.stored or self.data.describe(self.split.train, np.concatenate(self.split))
        return replace(spec, bounds=fit_bounds(self.data.measured(spec)))

    @cached_property
    def spec(self) -> Spec:
        if self.section.get("standardise", True):
            return self._fitted
        return replace(self._fitted, input_shift=[0.0], input_scale=[1.0], constants=[])

    @cached_property
    def _signatures(self) -> np.ndarray:
        return self.data.signatures(self._fitted)

    @cached_property
    def seen(self) -> Seen:
        return Seen.of(self._signatures, self.split, self._fitted)

    @cached_property
    def repeated(self) -> np.ndarray:
        """Whether each test sample has the inputs of a training or validation sample. No node of a graph is another."""
        if self.data.single_batch:
            return np.zeros(len(self.split.test), bool)
        return self.seen.includes(self._signatures[:, self.split.test])

    def facts(self) -> Summary:
        return {
            "data/fingerprint": self.fingerprint,
            "data/contents": self.data.fingerprint(),
            "data/generated": self.data.generated,
            **{f"data/{name}_size": len(part) for name, part in self.split._asdict().items()},
            "data/test_fingerprint": self.data.fingerprint([self.split.test]),
            "data/test_repeats": int(self.repeated.sum()),
            **overview(self.data, self.spec, self.split, "; ".join(self.origin), self._repeats()),
        }

    def _repeats(self) -> str:
        if self.data.single_batch:
            return ""
        val = among(self._signatures[:, self.split.val], self._signatures[:, self.split.train]).sum()
        test = self.repeated.sum()
        if not (val or test):
            return "no sample is in two parts"
        return f"{val:,} validation and {test:,} test samples have the inputs of one in an earlier part"
