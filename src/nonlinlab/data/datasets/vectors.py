"""Samples that are a few vectors in Cⁿ or Rⁿ."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nonlinlab.data.batch import MAIN, Batch
from nonlinlab.data.datasets import signatures
from nonlinlab.data.datasets.bounds import Measured
from nonlinlab.data.datasets.dataset import Collate, Dataset, Spec, Split, gather
from nonlinlab.data.datasets.targets import Labels
from nonlinlab.data.readers.arrays import open_npz
from nonlinlab.data.readers.marks import read_split
from nonlinlab.data.readers.options import Options, Reading
from nonlinlab.errors import UserError, listed


@dataclass
class Vectors(Dataset):
    """x is [samples, n, channels]. The target is `y` [samples, n, outputs], or `labels`, or the sum rate."""

    x: np.ndarray
    ids: np.ndarray
    y: np.ndarray | None = None
    labels: Labels | None = None
    noise_power: float = 0.0  # if set, x holds users' channels and the model is to give their precoders
    split: Split | list[Split] | None = None
    generated: bool = False
    source: str = "the data"
    reading: Reading = field(default_factory=Reading)
    domain = "vectors"

    def scoring_spec(self, trained: Spec) -> Spec:
        return replace(trained, noise_power=self.noise_power or trained.noise_power)

    def contents(self) -> Iterator[np.ndarray | None]:
        yield from (self.x, self.y, np.array(self.noise_power))

    def describe(self, train: np.ndarray, used: np.ndarray | None = None) -> Spec:
        target: dict[str, Any]
        if self.noise_power:
            target = {"target": "precoders", "out_channels": self.x.shape[2], "noise_power": self.noise_power}
        elif self.y is not None:
            target = {"target": "vectors", "out_channels": self.y.shape[2], "output_scale": _lengths(self.y[train])}
        elif self.labels is not None:
            target = self.labels.describe(train, used)
        else:
            raise UserError(
                f"{self.source} has no array named y to train on. Unused in it: {listed(self.reading.unused)}. "
                "To name another, set data.columns.y=NAME."
            )
        return Spec(
            domain=self.domain,
            in_channels=self.x.shape[2],
            input_scale=_lengths(self.x[train]),
            dimension=self.x.shape[1],
            is_complex=any(np.iscomplexobj(part) for part in (self.x, self.y) if part is not None),
            **target,
        )

    def encode(self, spec: Spec, with_targets: bool = True) -> Collate:
        if self.x.shape[2] != spec.in_channels:
            raise UserError(f"{self.source}: x has {self.x.shape[2]} channels, but the model takes {spec.in_channels}.")
        x = self.x.astype(np.promote_types(self.x.dtype, np.complex64 if spec.is_complex else np.float32), copy=False)
        targets = {MAIN: self._targets(spec, x) if with_targets else None}
        return lambda indices: Batch(gather({"x": x}, indices), gather(targets, indices), len(indices))

    def _targets(self, spec: Spec, x: np.ndarray) -> np.ndarray:
        if spec.target == "precoders":
            return x
        if spec.target == "vectors" and self.y is not None and self.y.shape[2] == spec.out_channels:
            return self.y.astype(np.promote_types(self.y.dtype, np.float32), copy=False)
        if spec.target != "vectors" and self.labels is not None:
            return self.labels.encode(spec.target, spec.outputs)
        raise UserError(f"{self.source} needs an array y of {spec.target}, like the model's {spec.out_channels}.")

    def signatures(self, spec: Spec) -> np.ndarray:
        x = (self.x / np.array(spec.input_scale)).reshape(len(self), -1)
        return signatures.embed(np.hstack([x.real, x.imag]) if spec.is_complex else x.real)[None]

    def measured(self, spec: Spec) -> list[Measured]:
        def place(sample: int) -> str:
            return f"{self.source}, sample {self.ids[sample]}"

        lengths = np.sqrt(_squared_lengths(self.x))
        longest = (lengths / np.array(spec.input_scale)).max(1, keepdims=True)
        # A zero vector is the same in any units, and one vector among several may be short by chance.
        lengths[lengths == 0], longest[longest == 0] = np.nan, np.nan
        return [
            Measured([f"the length of vector {k}" for k in range(spec.in_channels)], lengths, place, (1000, 10)),
            Measured(["the scaled length of the longest vector"], longest, place, (3, 3)),
        ]

    def overview(self, spec: Spec) -> dict[str, str]:
        _, n, channels = self.x.shape
        kind = "complex" if np.iscomplexobj(self.x) else "real"
        return {
            "samples": f"{len(self):,}",
            "features": f"{channels} {kind} vector{'s' * (channels > 1)} of {n} entries",
        }


def _squared_lengths(vectors: np.ndarray) -> np.ndarray:
    return np.square(abs(vectors), dtype=np.float64).sum(1)


def _lengths(vectors: np.ndarray) -> list[float]:
    """Each channel's root mean square length. A mean, or a factor for each component, would break the symmetry."""
    lengths = np.sqrt(_squared_lengths(vectors).mean(0))
    return np.where(lengths > 0, lengths, 1.0).tolist()


def read_vectors(path: str, task: str = "auto", **choices: Any) -> Vectors:
    """An npz file with `x`, and optionally `y`, `ids` and a split. The options are the keys of `data=vectors`."""
    options = Options.without(("directed",), task=task, **choices)
    arrays = open_npz(Path(path).expanduser(), options)
    x = arrays.check("x", arrays.require("x", "x"), "samples", "n", "channels", complex_ok=True)
    data, targets = Vectors(x, arrays.ids(len(x)), source=path), arrays.targets(len(x), "y")
    if any(y.ndim > 2 for y in targets.values()):
        if task in ("classification", "multilabel") or options.classes or options.unlabelled or options.positive:
            raise UserError(f"{path}: {listed(targets)} holds vectors, which cannot be classes or be unlabelled.")
        parts = [arrays.check(name, y, *x.shape[:2], "outputs", complex_ok=True) for name, y in targets.items()]
        data.y, options.reading.target = np.concatenate(parts, 2), listed(targets)
    elif any(map(np.iscomplexobj, targets.values())):
        raise UserError(
            f"{path}: y holds complex scalars. Give real and imaginary parts as two outputs, "
            "or vectors as [samples, n, outputs]."
        )
    else:
        data.labels = arrays.labels(targets)
    data.groups, data.split = arrays.groups(len(x)), read_split(arrays, len(x))
    data.reading = options.close(path, arrays.unused())
    return data
