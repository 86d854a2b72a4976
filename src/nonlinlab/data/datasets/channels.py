"""Users' channels, for which a model is to give precoders."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nonlinlab.data.batch import MAIN, Batch
from nonlinlab.data.datasets.bounds import Measured
from nonlinlab.data.datasets.dataset import Collate, Spec, gather
from nonlinlab.data.datasets.vectors import Vectors


@dataclass
class Channels(Vectors):
    """x is [samples, antennas, users], with zeros for absent users. The precoders' total power is 1."""

    noise: np.ndarray = field(default_factory=lambda: np.ones(0))  # each sample's noise power
    snr_db: np.ndarray = field(default_factory=lambda: np.ones(0))

    def __post_init__(self) -> None:
        self.x = self.x.astype(np.promote_types(self.x.dtype, np.complex64), copy=False)

    @property
    def noise_power(self) -> float:
        """That of all samples, or 0 if they differ."""
        return float(self.noise[0]) if np.ptp(self.noise) == 0 else 0.0

    def contents(self) -> Iterator[np.ndarray | None]:
        yield from (self.x, np.array(self.noise_power or self.noise))

    def _target(self, train: np.ndarray, used: np.ndarray | None) -> dict[str, Any]:
        return {"target": "precoders", "out_channels": self.x.shape[2], "noise_power": self.noise_power}

    def encode(self, spec: Spec, with_targets: bool = True) -> Collate:
        x = self._encoded(spec)

        def collate(indices: np.ndarray) -> Batch:
            inputs = gather({"x": x, "noise_power": self.noise}, indices)
            # The target is the channels at a noise power of 1.
            factors = inputs["noise_power"].rsqrt().to(inputs["x"].real.dtype)[:, None, None]
            targets = {MAIN: inputs["x"] * factors} | gather({"snr_db": self.snr_db}, indices)
            return Batch(inputs, targets, len(indices))

        return collate

    def measured(self, spec: Spec) -> list[Measured]:
        """A network for sets sees the channels over the noise, so their unit does not matter."""
        if not spec.is_set:
            return super().measured(spec)
        ratios = mean_powers(self.x) / self.noise
        return [replace(super().measured(spec)[-1], names=["the SNR"], values=ratios[:, None], factors=(100, 100))]

    def overview(self, spec: Spec) -> dict[str, str]:
        users, snr = (_span(values) for values in (self.x.any(1).sum(1), self.snr_db.round(1)))
        features = f"channels of {users} users at {self.x.shape[1]} antennas; SNR {snr} dB"
        return {"samples": f"{len(self):,}", "features": features}


def mean_powers(x: np.ndarray) -> np.ndarray:
    """Of each sample's entries, over the users that it has."""
    return np.square(abs(x), dtype=np.float64).mean(1).sum(1) / x.any(1).sum(1)


def _span(values: np.ndarray) -> str:
    return " to ".join(f"{value + 0:g}" for value in sorted({values.min(), values.max()}))
