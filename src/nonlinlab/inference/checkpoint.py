"""Checkpoints: Lightning's, with a header that says what was trained. They load with `weights_only=True`."""

import io
import pickle
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from nonlinlab.config import RunConfig
from nonlinlab.data import Spec
from nonlinlab.data.seen import Seen
from nonlinlab.data.split_data import DataRecord
from nonlinlab.errors import UserError
from nonlinlab.inference.format1 import in_lightnings_layout
from nonlinlab.runs import FORMAT_VERSION
from nonlinlab.runs.files import write_atomically
from nonlinlab.runs.folder import require_known_format

Checkpoint = dict[str, Any]


def header_of(config: RunConfig, data: DataRecord) -> Checkpoint:
    return {
        "format_version": FORMAT_VERSION,
        "config": config.plain(),
        "spec": asdict(data.spec),
        "fingerprint": data.fingerprint,
        "seen": data.seen and vars(data.seen),
        "withheld": data.withheld,
    }


def data_record(checkpoint: Checkpoint) -> DataRecord:
    seen = Seen(**checkpoint["seen"]) if checkpoint.get("seen") else None
    return DataRecord(Spec(**checkpoint["spec"]), checkpoint["fingerprint"], seen, checkpoint.get("withheld", []))


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    """Lightning's own way goes through $TMPDIR, where a kill can leave an empty file over the good one."""
    buffer = io.BytesIO()
    torch.save(checkpoint, buffer)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, buffer.getvalue())


def require_plain(state: Any, owner: str) -> None:
    """Refuse now what could be saved, but never loaded again."""
    buffer = io.BytesIO()
    torch.save(state, buffer)
    buffer.seek(0)
    if unsafe := torch.serialization.get_unsafe_globals_in_checkpoint(buffer):
        raise UserError(f"The state_dict of {owner} holds a {unsafe[0]}. A checkpoint takes tensors and plain values.")


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except FileNotFoundError:
        raise UserError(f"There is no trained model at {path}.") from None
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, ValueError):
        raise UserError(f"{path} is damaged, or holds more than plain data.") from None
    require_known_format(checkpoint.get("format_version") if isinstance(checkpoint, dict) else None, path)
    return checkpoint if "pytorch-lightning_version" in checkpoint else in_lightnings_layout(checkpoint)
