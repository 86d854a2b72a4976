"""A run's data: read, split and described. `nonlinlab inspect` stops here."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nonlinlab.config import Config
from nonlinlab.data.datasets.bounds import fit_bounds, joined_bounds
from nonlinlab.data.datasets.dataset import Dataset, Spec, Split
from nonlinlab.data.datasets.overview import overview
from nonlinlab.data.datasets.signatures import among
from nonlinlab.data.reading import split_data
from nonlinlab.data.seen import Seen
from nonlinlab.errors import UserError
from nonlinlab.runs import Summary


@dataclass(frozen=True)
class DataRecord:
    """What a checkpoint says of its run's data."""

    spec: Spec
    fingerprint: str
    seen: Seen | None  # unknown for a run of format 1, and for a data module of the user's
    withheld: list[int]  # test samples that are not scored, since the run of `init_from` had seen them


class SplitData:
    """Weights keep the terms that they were trained in: those of the run that is `resumed`, or of its `parent`."""

    def __init__(
        self,
        data: Dataset,
        section: Config,
        resumed: DataRecord | None = None,
        parent: DataRecord | None = None,
        as_sets: bool = False,
    ) -> None:
        self.data, self.resumed, self.parent = data, resumed, None if resumed else parent
        self.as_sets = as_sets
        self.standardise, self.origin = section.get("standardise", True), list[str]()
        self._whole_split = split_data(data, section, self.origin.append)
        self.fingerprint = data.fingerprint(self._whole_split)

    @cached_property
    def _fitted(self) -> Spec:
        train, used, earlier = self._whole_split.train, np.concatenate(self._whole_split), self.resumed or self.parent
        spec = earlier.spec if earlier else self.data.describe(train, used)
        spec = spec.as_set() if self.as_sets and not earlier else spec
        spec = self.data.adapted(spec, train) if self.parent else spec
        if self.parent and spec.untrained:
            spec = spec.after_training_on(self.data.describe(train, used))
        return replace(spec, bounds=joined_bounds(spec.bounds, fit_bounds(self.data.measured(spec))))

    @cached_property
    def spec(self) -> Spec:
        if self.standardise or self.resumed or self.parent:
            return self._fitted
        return self._fitted.without_input_scaling()

    @cached_property
    def _earlier_seen(self) -> Seen:
        earlier = self.resumed or self.parent
        return (earlier and earlier.seen) or Seen.nothing(self._fitted)

    @cached_property
    def _signatures(self) -> np.ndarray:
        return self._earlier_seen.signatures_of(self.data, self._fitted)

    @cached_property
    def _trained_on(self) -> np.ndarray:
        return self._signatures[:, np.r_[self._whole_split.train, self._whole_split.val]]

    @cached_property
    def record(self) -> DataRecord:
        if self.resumed and self.resumed.seen:
            return replace(self.resumed, spec=self.spec)
        test, withheld = self._whole_split.test, []
        if self.parent and self.parent.seen:
            withheld = test[self.parent.seen.includes(self._signatures[:, test]) & ~self._repeats(test)].tolist()
            if len(withheld) == len(test):
                raise UserError(
                    f"The run of init_from trained or validated on all {len(test):,} test samples. "
                    "Keep its split, or test on other samples."
                )
        return DataRecord(self.spec, self.fingerprint, self._earlier_seen.adding(self._trained_on), withheld)

    @cached_property
    def split(self) -> Split:
        return self._whole_split._replace(test=np.setdiff1d(self._whole_split.test, self.record.withheld))

    @cached_property
    def repeated(self) -> np.ndarray:
        """Whether each test sample has the inputs of a training or validation sample."""
        return self._repeats(self.split.test)

    def _repeats(self, samples: np.ndarray) -> np.ndarray:
        if self.data.single_batch:  # no node of a graph is another
            return np.zeros(len(samples), bool)
        return among(self._signatures[:, samples], self._trained_on)

    def facts(self) -> Summary:
        left_out = len(self.record.withheld)
        origin = self.origin + [f"less {left_out:,} test samples that the run of init_from has seen"] * bool(left_out)
        return {
            "data/fingerprint": self.fingerprint,
            "data/contents": self.data.fingerprint(),
            "data/generated": self.data.generated,
            **{f"data/{name}_size": len(part) for name, part in self.split._asdict().items()},
            "data/test_fingerprint": self.data.fingerprint([self.split.test]),
            "data/test_repeats": int(self.repeated.sum()),
            **overview(self.data, self.spec, self.split, "; ".join(origin), self._repeats_in_words()),
        }

    def _repeats_in_words(self) -> str:
        if self.data.single_batch:
            return ""
        val = among(self._signatures[:, self.split.val], self._signatures[:, self.split.train]).sum()
        test = self.repeated.sum()
        if not (val or test):
            return "no sample is in two parts"
        return f"{val:,} validation and {test:,} test samples have the inputs of one in an earlier part"
