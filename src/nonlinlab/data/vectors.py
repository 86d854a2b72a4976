"""Samples that are a few vectors in Cⁿ or Rⁿ."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from nonlinlab.data.arrays import Arrays
from nonlinlab.data.columns import Column
from nonlinlab.data.dataset import Batch, Collate, Dataset, Spec, Split, gather
from nonlinlab.data.splits import from_column
from nonlinlab.data.targets import Labels
from nonlinlab.errors import UserError


@dataclass
class Vectors(Dataset):
    """x is [samples, n, channels]. The target is `y` [samples, n, outputs], or `labels`, or the sum rate."""

    x: np.ndarray
    ids: np.ndarray
    y: np.ndarray | None = None
    labels: Labels | None = None
    noise_power: float = 0.0  # if set, x holds users' channels and the model is to give their precoders
    split: Split | None = None
    generated: bool = False
    source: str = "the data"
    domain = "vectors"

    def scoring_spec(self, trained: Spec) -> Spec:
        return replace(trained, noise_power=self.noise_power or trained.noise_power)

    def contents(self) -> Iterator[np.ndarray | None]:
        yield from (self.x, self.y, np.array(self.noise_power))

    def describe(self, train: np.ndarray) -> Spec:
        target: dict[str, Any]
        if self.noise_power:
            target = {"target": "precoders", "out_channels": self.x.shape[2], "noise_power": self.noise_power}
        elif self.y is not None:
            target = {"target": "vectors", "out_channels": self.y.shape[2], "output_scale": _lengths(self.y[train])}
        elif self.labels is not None:
            target = self.labels.describe(train)
        else:
            raise UserError(f"{self.source} has no array named y to train on.")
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
        targets = self._targets(spec, x) if with_targets else None
        return lambda indices: Batch(torch.from_numpy(x[indices]), {}, gather(targets, indices), len(indices))

    def _targets(self, spec: Spec, x: np.ndarray) -> np.ndarray:
        if spec.target == "precoders":
            return x
        if spec.target == "vectors" and self.y is not None and self.y.shape[2] == spec.out_channels:
            return self.y.astype(np.promote_types(self.y.dtype, np.float32), copy=False)
        if spec.target != "vectors" and self.labels is not None:
            return self.labels.encode(spec.target, spec.outputs)
        raise UserError(f"{self.source} needs an array y of {spec.target}, like the model's {spec.out_channels}.")


def _lengths(vectors: np.ndarray) -> list[float]:
    """Each channel's root mean square length. A mean, or a factor for each component, would break the symmetry."""
    lengths = np.sqrt(np.square(abs(vectors), dtype=np.float64).sum(1).mean(0))
    return np.where(lengths > 0, lengths, 1.0).tolist()


def read_vectors(path: str, task: str = "auto") -> Vectors:
    """An npz file with `x`, and optionally `y`, `ids` and `split`."""
    arrays = Arrays(Path(path))
    x = arrays.check("x", arrays.require("x"), "samples", "n", "channels", complex_ok=True)
    y, ids, split = (arrays.for_each(len(x), *names) for names in (("y",), ("ids", "id"), ("split",)))
    data = Vectors(x, np.arange(len(x)) if ids is None else ids, source=path)
    if split is not None:
        data.split = from_column(Column.of(split, path, "split"))
    if y is not None and y.ndim > 2:
        data.y = arrays.check("y", y, *x.shape[:2], "outputs", complex_ok=True)
    elif y is not None and np.iscomplexobj(y):
        raise UserError(
            f"{path}: y holds complex scalars. Give real and imaginary parts as two outputs, "
            "or vectors as [samples, n, outputs]."
        )
    elif y is not None:
        data.labels = Labels.of(y, path, task)
    return data
