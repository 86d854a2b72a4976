"""A run's memory of the samples that it trained and validated on."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from nonlinlab.data import Dataset, Spec, Split
from nonlinlab.data.datasets.signatures import among


@dataclass(frozen=True)
class Seen:
    """Their signatures, with the scaling that those were made with, which `data.standardise=false` does not change."""

    signatures: Tensor
    input_shift: list[float]
    input_scale: list[float]

    @classmethod
    def of(cls, signatures: np.ndarray, split: Split, spec: Spec) -> Seen:
        return cls(torch.from_numpy(signatures[:, np.r_[split.train, split.val]]), spec.input_shift, spec.input_scale)

    def signatures_of(self, data: Dataset, spec: Spec) -> np.ndarray:
        return data.signatures(replace(spec, input_shift=self.input_shift, input_scale=self.input_scale))

    def includes(self, signatures: np.ndarray) -> np.ndarray:
        """Whether the run has seen each of these samples."""
        return among(signatures, self.signatures.numpy())

    def lacking_in(self, signatures: np.ndarray) -> int:
        """How many of the run's samples are not among these."""
        return int((~among(self.signatures.numpy(), signatures)).sum())
