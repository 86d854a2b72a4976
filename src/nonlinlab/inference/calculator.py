"""A trained force field in ASE."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from ase import Atoms
from ase.calculators.calculator import Calculator, all_changes
from ase.stress import full_3x3_to_voigt_6_stress

from nonlinlab.data.readers.units import size_of
from nonlinlab.errors import UserError
from nonlinlab.inference.answers import chosen_device


class ForceFieldCalculator(Calculator):
    """Energy, forces and, for a periodic cell with a volume, stress, in eV and Å. `model` comes from `load`."""

    implemented_properties = ["energy", "free_energy", "forces", "stress"]  # noqa: RUF012

    def __init__(self, model: Any, device: str = "cpu", energy_unit: str | None = None) -> None:
        super().__init__()
        if model.spec.domain != "molecules":
            raise UserError(f"A calculator needs a run on molecules, but this model takes {model.spec.domain}.")
        if not (energy_unit or model.spec.energy_unit):
            raise UserError('The unit of this run\'s energies and forces is unknown. Give it, as in energy_unit="eV".')
        self.unit = size_of(energy_unit or "eV", "energy_unit", "energy_unit")
        if model.spec.energy_unit and self.unit != 1:
            raise UserError(f"This run's energies are in eV, not {energy_unit}. Leave energy_unit out.")
        self.device = chosen_device(device)
        self.model = model.to(self.device).requires_grad_(False)

    def calculate(
        self, atoms: Atoms | None = None, properties: Sequence[str] = (), system_changes: Sequence[str] = all_changes
    ) -> None:
        super().calculate(atoms, properties, system_changes)
        frame: Any = self.atoms
        if not frame.numbers.all():
            raise ValueError("The atoms include X, which is no element.")
        arrays = {"x": frame.positions, "numbers": frame.numbers}
        arrays |= {"cell": frame.cell.array[None], "pbc": frame.pbc[None]} if frame.pbc.any() else {}
        with torch.no_grad():
            outputs = self.model(**{name: torch.tensor(array, device=self.device) for name, array in arrays.items()})
        values = {name: self.unit * output.double().numpy(force=True) for name, output in outputs.items()}
        if not all(np.isfinite(value).all() for value in values.values()):
            raise ValueError("The model's answer is NaN or infinite. Are two atoms in the same place?")
        energy = float(values["energy"][0])
        self.results = {"energy": energy, "free_energy": energy, "forces": values["y"]}
        if "stress" in values and frame.cell.rank == 3:
            self.results["stress"] = full_3x3_to_voigt_6_stress(values["stress"][0])
