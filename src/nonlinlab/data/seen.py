"""A run's memory of the samples that it trained and validated on."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from nonlinlab.data.datasets.dataset import Dataset, Encoding, Spec
from nonlinlab.data.datasets.signatures import among


@dataclass(frozen=True)
class Seen:
    """Their signatures, with the scaling that those were made with, which `data.standardise=false` does not change."""

    signatures: Tensor
    input_shift: list[float]
    input_scale: list[float]
    inherited: int = 0  # the first so many are those of the run of `init_from`
    further: dict[str, Encoding] = field(default_factory=dict)

    @classmethod
    def nothing(cls, spec: Spec) -> Seen:
        return cls(torch.zeros(0), spec.input_shift, spec.input_scale, further=spec.further)

    def adding(self, signatures: np.ndarray) -> Seen:
        new = torch.from_numpy(signatures)
        if not self.signatures.numel():
            return replace(self, signatures=new)
        return replace(self, signatures=torch.cat([self.signatures, new], 1), inherited=self.signatures.shape[1])

    def signatures_of(self, data: Dataset, spec: Spec) -> np.ndarray:
        scaled = replace(spec, input_shift=self.input_shift, input_scale=self.input_scale, further=self.further)
        return data.signatures(scaled)

    def includes(self, signatures: np.ndarray) -> np.ndarray:
        """Whether the run has seen each of these samples."""
        return among(signatures, self.signatures.numpy())

    def lacking_in(self, signatures: np.ndarray) -> int:
        """How many of the run's own samples are not among these."""
        return int((~among(self.signatures[:, self.inherited :].numpy(), signatures)).sum())
