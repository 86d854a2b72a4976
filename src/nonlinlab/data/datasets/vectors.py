"""Samples that are a few vectors in Cⁿ or Rⁿ."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nonlinlab.data.batch import MAIN, Batch
from nonlinlab.data.datasets import signatures
from nonlinlab.data.datasets.bounds import Measured
from nonlinlab.data.datasets.dataset import Collate, Dataset, Encoding, Spec, Split, gather
from nonlinlab.data.datasets.scaling import fit_scaling
from nonlinlab.data.datasets.targets import Labels
from nonlinlab.data.readers.options import Reading, column_key
from nonlinlab.errors import UserError, listed


@dataclass
class Vectors(Dataset):
    """x is [samples, n, channels]. The target is `y` [samples, n, outputs], or `labels`."""

    x: np.ndarray
    ids: np.ndarray
    y: np.ndarray | None = None
    labels: Labels | None = None
    split: Split | list[Split] | None = None
    generated: bool = False
    source: str = "the data"
    reading: Reading = field(default_factory=Reading)
    scalars: dict[str, np.ndarray] = field(default_factory=dict)  # further inputs, with a value for each sample
    homogeneous: bool = False  # y scales with x
    blocks: np.ndarray | None = None
    domain = "vectors"

    def contents(self) -> Iterator[np.ndarray | None]:
        yield from (self.x, self.y, np.array(0.0), *self.scalars.values())  # stored runs have hashed a noise power

    def describe(self, train: np.ndarray, used: np.ndarray | None = None) -> Spec:
        target = self._target(train, used)
        if self.homogeneous not in (False, target["target"] == "vectors"):
            raise UserError("data.homogeneous must be false, or true for a y of vectors that scale with x.")
        return Spec(
            domain=self.domain,
            in_channels=self.x.shape[2],
            input_scale=_lengths(self.x[train]),
            dimension=self.x.shape[1],
            is_complex=any(np.iscomplexobj(part) for part in (self.x, self.y) if part is not None),
            further={"scalars": self._encoding(train)} if self.scalars else {},
            homogeneous=self.homogeneous,
            **target,
        )

    def _target(self, train: np.ndarray, used: np.ndarray | None) -> dict[str, Any]:
        if self.y is not None:
            return {"target": "vectors", "out_channels": self.y.shape[2], "output_scale": _lengths(self.y[train])}
        if self.labels is None:
            raise UserError(
                f"{self.source} has no array named y to train on. Unused in it: {listed(self.reading.unused)}. "
                "To name another, set data.columns.y=NAME."
            )
        return self.labels.describe(train, used)

    def _encoding(self, train: np.ndarray) -> Encoding:
        scaling = fit_scaling(np.column_stack(list(self.scalars.values())), train, one_hot=0, one_graph=False)
        return {"numeric": list(self.scalars), "categories": {}, **scaling}  # type: ignore[typeddict-item]

    def encode(self, spec: Spec, with_targets: bool = True) -> Collate:
        inputs = {"x": self._encoded(spec), "scalars": self._scalars(spec)}
        targets = {MAIN: self._targets(spec) if with_targets else None}
        return lambda indices: Batch(gather(inputs, indices), gather(targets, indices), len(indices))

    def _encoded(self, spec: Spec) -> np.ndarray:
        if self.x.shape[2] != spec.in_channels and not spec.is_set:
            raise UserError(f"{self.source}: x has {self.x.shape[2]} channels, but the model takes {spec.in_channels}.")
        return self.x.astype(
            np.promote_types(self.x.dtype, np.complex64 if spec.is_complex else np.float32), copy=False
        )

    def _scalars(self, spec: Spec) -> np.ndarray | None:
        given = {column_key(name): values for name, values in self.scalars.items()}
        if lacking := [name for name in spec.feature_names if column_key(name) not in given]:
            raise UserError(f"{self.source} lacks {listed(lacking)}, which the model takes as scalars.")
        return np.column_stack([given[column_key(name)] for name in spec.feature_names]) if spec.further else None

    def _targets(self, spec: Spec) -> np.ndarray:
        outputs = self.x.shape[2] if spec.answers_each_vector else spec.out_channels
        if spec.target == "vectors" and self.y is not None and self.y.shape[2] == outputs:
            y = self.y.astype(np.promote_types(self.y.dtype, np.float32), copy=False)
            return np.where(self.x.any(1, keepdims=True), y, np.nan) if spec.answers_each_vector else y
        if spec.target != "vectors" and self.labels is not None:
            return self.labels.encode(spec.target, spec.outputs)
        raise UserError(f"{self.source} needs an array y of {spec.target}, like the model's {outputs}.")

    def signatures(self, spec: Spec) -> np.ndarray:
        x = self.x / np.array(spec.input_scale)
        parts = np.hstack([x.real, x.imag]) if spec.is_complex else x.real
        if spec.is_set:  # in any order, and with any padding
            present = x.any(1)
            found = signatures.pooled(signatures.embed(parts.mT[present]), present.sum(1))
        else:
            found = signatures.embed(parts.reshape(len(self), -1))
        if (scalars := self._scalars(spec)) is not None:
            encoding = spec.further["scalars"]
            found = found + signatures.embed(scalars, encoding["input_shift"], encoding["input_scale"])
        return found[None]

    def measured(self, spec: Spec) -> list[Measured]:
        def place(sample: int) -> str:
            return f"{self.source}, sample {self.ids[sample]}"

        lengths = np.sqrt(_squared_lengths(self.x))
        longest = (lengths / np.array(spec.input_scale)).max(1, keepdims=True)
        # A zero vector is the same in any units, and one vector among several may be short by chance.
        lengths[lengths == 0], longest[longest == 0] = np.nan, np.nan
        if spec.homogeneous:  # the network sees only how the lengths compare
            lengths, longest = lengths / longest, longest / longest
        scalars, names = self._scalars(spec), [f"the length of vector {k}" for k in range(spec.in_channels)]
        return [
            *([] if scalars is None else [Measured(spec.feature_names, scalars, place)]),
            *([] if spec.is_set else [Measured(names, lengths, place, (1000, 10))]),
            Measured(["the scaled length of the longest vector"], longest, place, (3, 3)),
        ]

    def overview(self, spec: Spec) -> dict[str, str]:
        _, n, channels = self.x.shape
        kind = "complex" if np.iscomplexobj(self.x) else "real"
        vectors = f"{'up to ' * spec.is_set}{channels} {kind} vector{'s' * (channels > 1)} of {n} entries"
        return {"samples": f"{len(self):,}", "features": vectors + f"; {listed(self.scalars)}" * bool(self.scalars)}


def _squared_lengths(vectors: np.ndarray) -> np.ndarray:
    return np.square(abs(vectors), dtype=np.float64).sum(1)


def _lengths(vectors: np.ndarray) -> list[float]:
    """Each channel's root mean square length. A mean, or a factor for each component, would break the symmetry."""
    lengths = np.sqrt(_squared_lengths(vectors).mean(0))
    return np.where(lengths > 0, lengths, 1.0).tolist()
