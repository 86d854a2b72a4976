"""How Lightning writes and reads a run's checkpoints."""

from pathlib import Path
from typing import Any

from lightning.pytorch.plugins.io import TorchCheckpointIO

from nonlinlab.inference.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from nonlinlab.training.progress import snapshot

IN_MEMORY = "in memory"  # `storage_options` for a checkpoint that a callback takes as it is made


class SafeCheckpointIO(TorchCheckpointIO):
    """Every file is written atomically, loads without running code, and has the header that `predict` needs."""

    def __init__(self, header: Checkpoint) -> None:
        super().__init__()
        self.header = header

    def save_checkpoint(self, checkpoint: Checkpoint, path: Any, storage_options: Any = None) -> None:
        if storage_options != IN_MEMORY:
            write_checkpoint(Path(path), snapshot(checkpoint, "cpu") | self.header)

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: bool | None = None) -> Checkpoint:
        return read_checkpoint(Path(path))
