"""What every data set offers to training and prediction."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypedDict

import numpy as np
import torch
from torch import Tensor

from nonlinlab.data.batch import Batch
from nonlinlab.data.datasets.bounds import Bounds, Measured
from nonlinlab.data.datasets.targets import Labels
from nonlinlab.data.readers.options import Reading
from nonlinlab.data.tables.columns import Column

EDGE_WEIGHT = "an edge's weight"  # its name among a spec's bounds


class Split(NamedTuple):
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


class Encoding(TypedDict):
    """How features become the channels of an input. `Spec` explains the keys."""

    numeric: list[str]
    categories: dict[str, list[str]]
    input_shift: list[float]
    input_scale: list[float]
    constants: list[int]


@dataclass(frozen=True)
class Spec:
    """All that a model must know of its data, as plain values that a checkpoint can hold."""

    domain: str  # graphs, nodes, vectors or molecules; tensors, for any other input of a user's data module
    target: str  # classes, labels (several binary ones), scalars, vectors, precoders or forces
    in_channels: int
    out_channels: int
    input_shift: list[float] = field(default_factory=lambda: [0.0])
    input_scale: list[float] = field(default_factory=lambda: [1.0])
    output_shift: list[float] = field(default_factory=lambda: [0.0])
    output_scale: list[float] = field(default_factory=lambda: [1.0])
    outputs: list[str] = field(default_factory=list)  # the names of the classes, labels or scalars
    numeric: list[str] = field(default_factory=list)  # node features, in the order of the input channels,
    categories: dict[str, list[str]] = field(default_factory=dict)  # followed by these, one-hot
    dimension: int = 0
    is_complex: bool = False
    species: list[int] = field(default_factory=list)
    noise_power: float = 0.0  # of beamforming, if all samples share it
    constants: list[int] = field(default_factory=list)  # input channels that never varied in training
    left_out: dict[str, str] = field(default_factory=dict)  # columns that are no features, each with what it holds
    untrained: dict[str, list[Any]] = field(default_factory=dict)  # categories or species that only other parts had
    bounds: Bounds = field(default_factory=dict)
    further: dict[str, Encoding] = field(default_factory=dict)  # of the inputs edge_attr, graph_attr and scalars
    positive: int = 1  # which of two classes
    label_columns: list[str] = field(default_factory=list)  # if the reader found them without being told
    homogeneous: bool = False  # the target scales with the vectors
    is_set: bool = False  # the vectors have no order, and zero ones are absent
    properties: list[str] = field(default_factory=lambda: ["forces"])  # which a force field learns
    reference_energies: list[float] = field(default_factory=list)  # for each of the species
    isolated: list[int] = field(default_factory=list)  # the species whose reference is a lone atom's energy
    neighbours: float = 1.0  # of a typical atom
    energy_unit: str = ""  # eV, unless it is unknown

    @property
    def encodings(self) -> dict[str, Encoding]:
        of_nodes: Any = {key: getattr(self, key) for key in Encoding.__annotations__}
        return {"x": of_nodes, **self.further}

    @property
    def all_categories(self) -> dict[str, list[str]]:
        return {name: values for one in self.encodings.values() for name, values in one["categories"].items()}

    @property
    def feature_names(self) -> list[str]:
        return [name for one in self.encodings.values() for name in (*one["numeric"], *one["categories"])]

    def without_input_scaling(self) -> Spec:
        further = {
            name: one | {"input_shift": [0.0] * width, "input_scale": [1.0] * width, "constants": []}
            for name, one in self.further.items()
            if (width := len(one["input_scale"]))
        }
        return replace(self, input_shift=[0.0], input_scale=[1.0], constants=[], further=further)

    def as_set(self) -> Spec:
        """With one scale for all vectors, since none has a role of its own."""
        inputs, outputs = ([float(np.mean(np.square(s)) ** 0.5)] for s in (self.input_scale, self.output_scale))
        has_each = replace(self, is_set=True).answers_each_vector
        return replace(self, is_set=True, input_scale=inputs, output_scale=outputs if has_each else self.output_scale)

    @property
    def answers_each_vector(self) -> bool:
        return self.is_set and self.target in ("vectors", "precoders") and self.out_channels == self.in_channels

    @property
    def trained_species(self) -> list[int]:
        return [number for number in self.species if number not in self.untrained.get("species", ())]

    @property
    def weighted(self) -> bool:
        """Whether the training graphs had weights other than 1."""
        return self.bounds.get(EDGE_WEIGHT, [1, 1]) != [1, 1]

    def after_training_on(self, other: Spec) -> Spec:
        """With the categories and species that the other's training samples have no longer untrained."""
        present: dict[str, list[Any]] = {**other.all_categories, "species": other.species}
        trained = {name: {*values} - {*other.untrained.get(name, ())} for name, values in present.items()}
        left = {name: [v for v in values if v not in trained.get(name, ())] for name, values in self.untrained.items()}
        return replace(self, untrained={name: values for name, values in left.items() if values})


Collate = Callable[[np.ndarray], Batch]
"""Gathers the samples at these indices."""


class Dataset(ABC):
    """Samples as they were read or generated, before any scaling or vocabulary is applied."""

    domain: str
    ids: np.ndarray
    labels: Labels | None = None
    split: Split | list[Split] | None = None  # one or several that come with the data
    reading: Reading
    generated = False  # each fold of generated data is a fresh draw
    single_batch = False  # all samples share one forward pass
    groups: Column | None = None  # a split keeps each together
    blocks: np.ndarray | None = None  # and a random split each of these
    scaffolds: np.ndarray | None = None
    problems: Mapping[int, str] = {}  # samples that no model is given, each with the reason

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def is_left_out(self) -> np.ndarray:
        """Whether each sample is marked as having no target, or has a problem. Either keeps it out of every split."""
        has_problem = np.isin(np.arange(len(self)), list(self.problems))
        return has_problem | self.labels.unlabelled if self.labels else has_problem

    @abstractmethod
    def describe(self, train: np.ndarray, used: np.ndarray | None = None) -> Spec:
        """The spec, with scaling fitted on the samples `train` alone. `used` are those of all parts of the split."""

    @abstractmethod
    def encode(self, spec: Spec, with_targets: bool = True) -> Collate:
        """The samples in the terms of `spec`, which may be that of another file."""

    @abstractmethod
    def contents(self) -> Iterable[np.ndarray | None]:
        """The arrays that identify the samples."""

    @abstractmethod
    def signatures(self, spec: Spec) -> np.ndarray:
        """[views, samples, 4]: what `signatures.among` knows the samples by."""

    @abstractmethod
    def measured(self, spec: Spec) -> list[Measured]:
        """The quantities by which input is far from a model's training data."""

    @abstractmethod
    def overview(self, spec: Spec) -> dict[str, str]:
        """A line on the `samples`, and one on their `features`."""

    def known_to(self, spec: Spec, trained_only: bool) -> Dataset:
        """If one sample need not spoil the others, with a problem for each that has a category unknown to the model.

        With `trained_only`, so is a category that its data had, but not for training.
        """
        return self

    def echoed(self) -> dict[str, list[str]]:
        """Columns that a table of predictions repeats. Such a table also has the `problems`."""
        return {}

    def target_in_words(self, spec: Spec, used: np.ndarray) -> str:
        """For a target other than labels."""
        vectors = f"{spec.out_channels} vector{'s' * (spec.out_channels > 1)}"
        kind = "the sum rate of the precoders" if spec.target == "precoders" else vectors
        return f"{self.reading.target}: {kind}" if self.reading.target else kind

    def adapted(self, spec: Spec, train: np.ndarray) -> Spec:
        """Another run's spec, for its model to go on training on these samples."""
        return spec

    def scoring_spec(self, trained: Spec) -> Spec:
        """A trained model's spec, with whatever of this data's own bears on its scores."""
        return trained

    def fingerprint(self, split: Iterable[np.ndarray] = ()) -> str:
        return _digested(self._digest.copy(), split).hexdigest()[:16]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_digest"}  # which does not pickle

    @cached_property
    def _digest(self) -> Any:
        return _digested(hashlib.sha256(), (*self.contents(), *(self.labels.contents() if self.labels else ())))


def _digested(digest: Any, parts: Iterable[np.ndarray | None]) -> Any:
    for part in parts:
        if part is not None:
            digest.update(str(part.shape).encode())
            digest.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
    return digest


def gather(arrays: Mapping[str, np.ndarray | None], indices: np.ndarray | slice) -> dict[str, Tensor]:
    """These rows of each array that there is."""
    return {name: torch.from_numpy(array[indices]) for name, array in arrays.items() if array is not None}
