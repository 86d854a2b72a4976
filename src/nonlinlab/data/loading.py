"""What a `DataLoader` draws on: whole batches, gathered at once, and the order of one rank's."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from nonlinlab.data.batch import Batch
from nonlinlab.data.datasets.dataset import Dataset, Spec, gather
from nonlinlab.data.datasets.graphs import Graphs
from nonlinlab.errors import UserError
from nonlinlab.nn.atomistic.neighbours import find_neighbours

Share = tuple[np.ndarray, int]
"""One rank's samples of a step, and the number of all ranks'."""

SCORING_FACTOR = 4  # with no gradients to hold, larger batches fit in the same memory


@dataclass
class Shares(torch.utils.data.Sampler[Share]):
    """Each step's samples are dealt out to the ranks without padding, so a rank's share may be empty.

    Every rank takes the same number of steps. The order depends on `seed` and `epoch` alone.
    """

    indices: np.ndarray
    size: int
    seed: int | None = None  # None keeps the order
    rank: int = 0
    ranks: int = 1
    epoch: int = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return -(-len(self.indices) // self.size)

    def __iter__(self) -> Iterator[Share]:
        order = self.indices
        if self.seed is not None:
            order = np.random.default_rng([self.seed, self.epoch]).permutation(order)
        for start in range(0, len(order), self.size):
            step = order[start : start + self.size]
            yield step[self.rank :: self.ranks], len(step)


class Batches(torch.utils.data.Dataset[Batch]):
    """A data set in the terms of `spec`, with a batch for each share."""

    def __init__(self, data: Dataset, spec: Spec, with_targets: bool = True) -> None:
        self.data, self.spec, self.with_targets = data, spec, with_targets
        self.encoded = data.encode(spec, with_targets)
        self.of_nodes: dict[str, np.ndarray] = {}  # further inputs, with a row for each node of the data
        self.radius: float | None = None  # within which a batch of atoms gets its neighbours

    def collate(self, samples: np.ndarray) -> Batch:
        batch = self.encoded(samples)
        if self.of_nodes and isinstance(self.data, Graphs):
            return batch.with_inputs(**gather(self.of_nodes, self.data.nodes_of(samples)))
        if self.radius is not None:
            frames = (batch.inputs.get(name) for name in ("batch", "cell", "pbc"))
            try:
                return batch.with_inputs(neighbours=find_neighbours(batch.x, *frames, self.radius))  # type: ignore[arg-type, call-arg]
            except ValueError as error:
                raise UserError(f"The model does not fit the data: {error}") from None
        return batch

    def __getitem__(self, share: Share) -> Batch:
        samples, step_size = share
        return replace(self.collate(samples), step_size=step_size)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker that is not forked encodes the data itself."""
        return Batches, (self.data, self.spec, self.with_targets), {"of_nodes": self.of_nodes, "radius": self.radius}

    def in_order(self, indices: np.ndarray, training_size: int) -> Iterator[Batch]:
        """For scoring, on one device."""
        return map(self.__getitem__, Shares(indices, self.scoring_size(training_size)))

    def scoring_size(self, training_size: int) -> int:
        return len(self.data) if self.data.single_batch else SCORING_FACTOR * training_size
