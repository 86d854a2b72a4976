"""SVD graph layers and unitary-equivariant networks, with the means to train and compare them."""

import importlib
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ase.calculators.calculator import Calculator
    from torch import nn as torch_nn

__all__ = ["calculator", "load"]


def load(run_dir: str | Path, trust: bool = False) -> "torch_nn.Module":
    """The best model of a run, on the CPU and in eval mode. It takes and gives values in the data's own units.

    Its `spec` describes the input channels and the outputs. A run that names code from outside nonlinlab loads
    only with `trust=True`.
    """
    from nonlinlab.inference.trained import load_trained, refuse_unknown_input

    trained = load_trained(Path(run_dir).expanduser(), trust)
    if trained.caveat:
        warnings.warn(trained.caveat, stacklevel=2)
    if trained.spec.weighted or trained.spec.species:
        trained.model.register_forward_pre_hook(refuse_unknown_input, with_kwargs=True)
    return trained.model


def calculator(
    run_dir: str | Path, device: str = "cpu", energy_unit: str | None = None, trust: bool = False
) -> "Calculator":
    """A run's force field as an ASE calculator. `energy_unit` is for a run whose data did not state its own."""
    from nonlinlab.inference.calculator import ForceFieldCalculator

    return ForceFieldCalculator(load(run_dir, trust), device, energy_unit)


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the commands can answer without waiting for torch.
    if name in ("linalg", "nn"):
        return importlib.import_module(f"nonlinlab.{name}")
    raise AttributeError(f"module 'nonlinlab' has no attribute {name!r}")
