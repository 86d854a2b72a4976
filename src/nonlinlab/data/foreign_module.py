"""A user's own LightningDataModule, as a run's data."""

import getpass
import hashlib
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock
import torch
from lightning.pytorch import LightningDataModule
from torch.utils.data import DataLoader

from nonlinlab.data.batch import Batch
from nonlinlab.data.foreign_batches import as_batch, holds_classes, spec_of, unused_in
from nonlinlab.data.module import RunData
from nonlinlab.data.reading import seeded
from nonlinlab.data.split_data import DataRecord
from nonlinlab.errors import UserError, listed
from nonlinlab.runs import Summary

_PARTS = ("train", "val", "test")


class ForeignData(RunData):
    """Its loaders and hooks are used as they are. `seed` fixes whatever its `setup` draws, such as a random split."""

    shards_itself = False

    def __init__(self, module: Any, seed: int, earlier: DataRecord | None = None) -> None:
        super().__init__()
        name = type(module).__name__
        if not isinstance(module, LightningDataModule):
            raise UserError(
                f"data._target_ must give a nonlinlab.data.Dataset or a LightningDataModule, not a {name}. "
                "A PyG data set goes in data.dataset."
            )
        for hook in (f"{part}_dataloader" for part in _PARTS):
            if getattr(type(module), hook) is getattr(LightningDataModule, hook) or getattr(module, hook) is None:
                raise UserError(f"{name} needs a {hook}.")
        self.module, self.seed = module, seed
        # The model is sized by the data, so this cannot wait for the trainer. Ranks and trials take turns.
        with filelock.FileLock(Path(tempfile.gettempdir(), f"nonlinlab-{getpass.getuser()}-{name}.lock")):
            module.prepare_data()
        for stage in ("fit", "test"):
            with seeded(seed):
                module.setup(stage)
        self._survey(earlier)

    def _survey(self, earlier: DataRecord | None) -> None:
        """One pass over each loader. Only the held-out parts identify the data: training batches may be random."""
        targets, digests = {}, {part: hashlib.sha256() for part in _PARTS}
        for part in _PARTS:
            columns = []
            for batch in self.batches_of(part):
                columns.append(batch.y)
                if part != "train":
                    digests[part].update(batch.x.resolve_conj().numpy().tobytes())
            if not columns:
                raise UserError(f"The {part}_dataloader of {type(self.module).__name__} is empty.")
            targets[part] = torch.cat(columns)
            if part != "train":
                digests[part].update(targets[part].resolve_conj().numpy().tobytes())
        self.sizes = {part: len(column) for part, column in targets.items()}
        every = torch.cat(list(targets.values()))
        if not every.isfinite().all() or (holds_classes(every) and every.min() < 0):
            raise UserError(f"y of {type(self.module).__name__} has a NaN, an infinity or a negative class.")
        spec = spec_of(self.first_batch("train"), targets["train"], int(every.max()) + 1 if holds_classes(every) else 0)
        if earlier and (spec.target != earlier.spec.target or spec.out_channels > earlier.spec.out_channels):
            given, trained = (f"{one.out_channels} {one.target}" for one in (spec, earlier.spec))
            raise UserError(f"y of {type(self.module).__name__} holds {given}, but the model was trained on {trained}.")
        self.test_fingerprint = digests["test"].hexdigest()[:16]
        whole = f"{self.sizes}{digests['val'].hexdigest()}{self.test_fingerprint}"
        fingerprint = hashlib.sha256(whole.encode()).hexdigest()[:16]
        self.record = DataRecord(earlier.spec if earlier else spec, fingerprint, None, [])

    def facts(self) -> Summary:
        spec = self.record.spec
        with seeded(self.seed):
            unused = unused_in(next(iter(self.module.val_dataloader())))
        return {
            "data/fingerprint": self.record.fingerprint,
            "data/generated": False,
            **{f"data/{part}_size": size for part, size in self.sizes.items()},
            "data/test_fingerprint": self.test_fingerprint,
            "read/samples": f"{sum(self.sizes.values()):,} {spec.domain}, from {type(self.module).__name__}",
            "read/features": f"{spec.in_channels} channels, as the data module gives them",
            "read/target": f"y: {spec.out_channels} {spec.target}",
            "read/split": ", ".join(f"{size:,} {part}" for part, size in self.sizes.items()) + "; its own loaders",
        } | ({"read/unused": listed(unused)} if unused else {})

    def first_batch(self, part: str, size: int | None = None) -> Batch:
        with seeded(self.seed):
            return self._converted(next(iter(getattr(self.module, f"{part}_dataloader")())))

    def batches_of(self, part: str) -> Iterable[Batch]:
        with seeded(self.seed):
            yield from map(self._converted, getattr(self.module, f"{part}_dataloader")())

    def _converted(self, batch: Any) -> Batch:
        return self.on_after_batch_transfer(self.on_before_batch_transfer(batch, 0), 0)

    def setup(self, stage: str) -> None:
        self.module.trainer = self.trainer

    def train_dataloader(self) -> Any:
        loader = self.module.train_dataloader()
        if isinstance(loader, DataLoader) and loader.generator is None:
            loader.generator = torch.Generator()  # a resumed run starts its first pass before the epoch is seeded
        return loader

    def val_dataloader(self) -> Any:
        return _Whole(self.module.val_dataloader())

    def test_dataloader(self) -> Any:
        return _Whole(self.module.test_dataloader())

    def on_before_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        return self.module.on_before_batch_transfer(batch, dataloader_idx)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        if isinstance(batch, Batch):
            return batch.to(device)
        return self.module.transfer_batch_to_device(batch, device, dataloader_idx)

    def on_after_batch_transfer(self, batch: Any, dataloader_idx: int) -> Batch:
        return as_batch(self.module.on_after_batch_transfer(batch, dataloader_idx))

    def state_dict(self) -> dict[str, Any]:
        return self.module.state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.module.load_state_dict(state_dict)

    def teardown(self, stage: str) -> None:
        if stage == "test":  # the probe and the references still draw on what `fit` set up
            for each in ("fit", "test"):
                self.module.teardown(each)


class _Whole:
    """A loader that every rank scores whole. Lightning would shard a `DataLoader`, and pad it with duplicates."""

    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __iter__(self) -> Iterator[Any]:
        return iter(self.loader)

    def __len__(self) -> int:
        return len(self.loader)
