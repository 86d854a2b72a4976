"""SVD graph layers and unitary-equivariant networks, with the means to train and compare them."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import nn as torch_nn

__all__ = ["load"]


def load(run_dir: str | Path, trust: bool = False) -> "torch_nn.Module":
    """The best model of a run, on the CPU and in eval mode. It takes and gives values in the data's own units.

    Its `spec` describes the input channels and the outputs. A run that names code from outside nonlinlab loads
    only with `trust=True`.
    """
    from nonlinlab.training.checkpoints import load_trained

    return load_trained(Path(run_dir), trust).model


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the commands can answer without waiting for torch.
    if name in ("linalg", "nn"):
        return importlib.import_module(f"nonlinlab.{name}")
    raise AttributeError(f"module 'nonlinlab' has no attribute {name!r}")
