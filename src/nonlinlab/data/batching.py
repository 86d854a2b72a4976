"""Batches for one rank."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nonlinlab.data.datasets.dataset import Batch, Collate


@dataclass
class Batches:
    """Each global batch is dealt out to the ranks without padding, so a rank's share may be empty.

    Every rank takes the same number of steps. The order depends on `seed` and `epoch` alone.
    """

    collate: Collate
    indices: np.ndarray
    size: int
    seed: int | None = None  # None keeps the order
    rank: int = 0
    ranks: int = 1
    epoch: int = 0

    def __len__(self) -> int:
        return -(-len(self.indices) // self.size)

    def global_size(self, step: int) -> int:
        return min(self.size, len(self.indices) - step * self.size)

    def __iter__(self) -> Iterator[Batch]:
        order = self.indices
        if self.seed is not None:
            order = np.random.default_rng([self.seed, self.epoch]).permutation(order)
        for start in range(0, len(order), self.size):
            yield self.collate(order[start + self.rank : start + self.size : self.ranks])
