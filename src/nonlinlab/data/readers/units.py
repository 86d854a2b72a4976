"""The units of a file of atoms, which it states or the user gives."""

from dataclasses import dataclass

from nonlinlab.data.readers.arrays import Arrays
from nonlinlab.data.tables.columns import decoded
from nonlinlab.errors import UserError

LENGTH_NAMES, ENERGY_NAMES = ("r_unit", "length_unit"), ("e_unit", "energy_unit")
UNKNOWN = "unknown"  # as an energy unit, leaves the numbers as they are
_SPELLINGS = {
    "Å": ("å", "a", "ang", "angstrom", "angstroms", "ångström"),
    "Bohr": ("bohr", "a0"),
    "nm": ("nm",),
    "pm": ("pm",),
    "eV": ("ev",),
    "meV": ("mev",),
    "Hartree": ("hartree", "ha", "eh"),
    "Ry": ("ry", "rydberg"),
    "kcal/mol": ("kcal/mol", "kcalmol-1", "kcal_mol"),
    "kJ/mol": ("kj/mol", "kjmol-1", "kj_mol"),
}


@dataclass(frozen=True)
class Units:
    length: float  # in Å
    energy: float | None  # in eV, if it is known


def units_of(fields: Arrays, length: str | None, energy: str | None, usual_energy: str | None) -> Units:
    """`length` and `energy` are the user's. Lengths are otherwise in Å, and energies in `usual_energy`."""
    length = _agreed(fields, LENGTH_NAMES, length, "length_unit") or "Å"
    energy = None if energy == UNKNOWN else _agreed(fields, ENERGY_NAMES, energy, "energy_unit") or usual_energy
    return Units(size_of(length, "length_unit"), None if energy is None else size_of(energy, "energy_unit"))


def size_of(unit: str, kind: str, label: str = "") -> float:
    """In Å for the `kind` length_unit, and in eV for energy_unit."""
    from ase import units

    lengths = {"Å": 1.0, "Bohr": units.Bohr, "nm": 10.0, "pm": 0.01}
    energies = {"eV": 1.0, "meV": 1e-3, "Hartree": units.Hartree, "Ry": units.Ry}
    energies |= {"kcal/mol": units.kcal / units.mol, "kJ/mol": units.kJ / units.mol}
    sizes, spelling = lengths if kind == "length_unit" else energies, "".join(str(unit).lower().split())
    for name, size in sizes.items():
        if spelling in _SPELLINGS[name]:
            return float(size)
    raise UserError(f"{label or f'data.{kind}'} is '{unit}', but must be one of {', '.join(sizes)}.")


def _agreed(fields: Arrays, names: tuple[str, ...], given: str | None, kind: str) -> str | None:
    for usual in names:
        if not fields.leave_out(fields.find(usual)) and (name := fields.claim(None, usual)):
            for stated in sorted({*map(str, decoded(fields.load(name)).ravel())} - {""}):
                size = size_of(stated, kind, f"{fields.source}: {name}")
                if given is not None and size_of(given, kind) != size:
                    raise UserError(f"{fields.source}: {name} is {stated}, which contradicts the unit {given}.")
                given = stated
    return given
