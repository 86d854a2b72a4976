"""The LightningDataModule of nonlinlab's data sets."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningDataModule
from torch import nn
from torch.utils.data import DataLoader

from nonlinlab.data.batch import Batch
from nonlinlab.data.datasets.graphs import Graphs
from nonlinlab.data.loading import Batches, Shares
from nonlinlab.data.split_data import DataRecord, SplitData
from nonlinlab.errors import UserError
from nonlinlab.runs import Summary


class RunData(LightningDataModule, ABC):
    """What a run asks of its data, beyond Lightning's loaders. A second test loader has the `unseen/` samples."""

    record: DataRecord
    shards_itself: bool  # or Lightning gives each rank its part of the training loader

    @abstractmethod
    def facts(self) -> Summary:
        """The summary's `data/` and `read/` values."""

    @abstractmethod
    def first_batch(self, part: str, size: int | None = None) -> Batch:
        """Of train or val, on the CPU. By default it is as large as a training batch."""

    @abstractmethod
    def batches_of(self, part: str) -> Iterable[Batch]:
        """All of train or test, on the CPU."""

    def precompute_for(self, model: nn.Module) -> None:
        """Spare the model those of its inputs that it would otherwise derive from each batch anew."""


class DataModule(RunData):
    """`seed` decides the order of the training samples."""

    shards_itself = True

    def __init__(self, data: SplitData, batch_size: int, num_workers: int = 0, seed: int = 0, ranks: int = 1) -> None:
        super().__init__()
        self.is_one_graph = data.data.single_batch
        if self.is_one_graph and ranks > 1:
            raise UserError("data=nodes is one graph, which trains on one device. Use trainer=cpu or trainer=gpu.")
        self.data, self.batches, self.record = data, Batches(data.data, data.spec), data.record
        self.batch_size = len(data.data) if self.is_one_graph else batch_size
        self.num_workers, self.seed = num_workers, seed
        self._graph_on_device: dict[str, Any] | None = None

    def train_dataloader(self) -> DataLoader[Batch]:
        return self._loader(self.data.split.train, self.batch_size, self.seed)

    def val_dataloader(self) -> DataLoader[Batch]:
        return self._loader(self.data.split.val, self.batches.scoring_size(self.batch_size))

    def test_dataloader(self) -> list[DataLoader[Batch]]:
        test = self.data.split.test
        unseen = test[~self.data.repeated]
        parts = [test, unseen] if 0 < len(unseen) < len(test) else [test]
        return [self._loader(samples, self.batches.scoring_size(self.batch_size)) for samples in parts]

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        moved = batch.to(device, self._graph_on_device)
        if self.is_one_graph:
            self._graph_on_device = moved.inputs
        return moved

    def precompute_for(self, model: nn.Module) -> None:
        graphs, network = self.data.data, model.network
        self.batches.radius = getattr(model, "radius", None)
        if isinstance(graphs, Graphs) and hasattr(network, "node_inputs"):
            weights = None if graphs.weights is None else torch.from_numpy(graphs.weights)
            try:
                inputs = network.node_inputs(torch.from_numpy(graphs.edges), int(graphs.ptr[-1]), weights)  # type: ignore[operator]
            except ValueError as error:
                raise UserError(f"The model does not fit the data: {error}.") from None
            self.batches.of_nodes |= {name: rows.numpy() for name, rows in inputs.items()}

    def facts(self) -> Summary:
        return self.data.facts()

    def first_batch(self, part: str, size: int | None = None) -> Batch:
        return self.batches.collate(getattr(self.data.split, part)[: size or self.batch_size])

    def batches_of(self, part: str) -> Iterable[Batch]:
        return self.batches.in_order(getattr(self.data.split, part), self.batch_size)

    def _loader(self, samples: np.ndarray, size: int, seed: int | None = None) -> DataLoader[Batch]:
        shares = Shares(samples, size, seed)
        if self.trainer is not None:
            shares.rank, shares.ranks = self.trainer.global_rank, self.trainer.world_size
            shares.set_epoch(self.trainer.current_epoch)  # workers fetch ahead, before Lightning sets a resumed epoch
            if self.trainer.overfit_batches:  # type: ignore[attr-defined]
                # Lightning would put a sampler of its own in
                return DataLoader(list(shares), batch_size=None, collate_fn=self.batches.__getitem__)  # type: ignore[arg-type]
        return DataLoader(
            self.batches,
            batch_size=None,
            sampler=shares,
            collate_fn=_as_it_is,
            num_workers=self.num_workers,
            persistent_workers=self.num_workers > 0,
            # A rank or a study's worker has been spawned, and would spawn these too: seconds for each.
            multiprocessing_context="fork" if self.num_workers and sys.platform == "linux" else None,
            generator=torch.Generator(),  # or each pass would draw from the random numbers that dropout uses
        )


def _as_it_is(batch: Any) -> Any:
    return batch
