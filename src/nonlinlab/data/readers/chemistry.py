"""From SMILES to atoms and bonds through RDKit, with the features of OGB's molecule sets (Hu et al., 2020)."""

from __future__ import annotations

import array
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

from nonlinlab.files import progress

LONGEST_SMILES = 10_000
_OTHER = "other"
_ROWS_BETWEEN_REPORTS = 200


def _numbers(first: int, last: int) -> dict[int, str]:
    return {number: str(number) for number in range(first, last + 1)}


def _named(kind: Any, *names: str) -> dict[int, str]:
    return {int(kind.names[name]): name.removeprefix("STEREO").lower() for name in names}


def _handedness(atom: Chem.Atom) -> int:
    """By the CIP rules. OGB takes RDKit's chiral tag, which changes with the order in which the atoms are written."""
    if not atom.GetChiralTag():
        return 0
    return {"R": 1, "S": 2}.get(atom.GetProp("_CIPCode") if atom.HasProp("_CIPCode") else "", 3)


_Atom, _Bond, _FLAG = Chem.Atom, Chem.Bond, {0: "False", 1: "True"}
# How each feature is read, and the names of its values. Any further value is "other".
ATOM_FEATURES = {
    "element": (_Atom.GetAtomicNum, {z: Chem.GetPeriodicTable().GetElementSymbol(z) for z in range(1, 119)}),
    "chirality": (_handedness, {0: "none", 1: "R", 2: "S"}),
    "degree": (_Atom.GetTotalDegree, _numbers(0, 10)),
    "charge": (_Atom.GetFormalCharge, _numbers(-5, 5)),
    "hydrogens": (_Atom.GetTotalNumHs, _numbers(0, 8)),
    "radicals": (_Atom.GetNumRadicalElectrons, _numbers(0, 4)),
    "hybridisation": (_Atom.GetHybridization, _named(Chem.HybridizationType, "SP", "SP2", "SP3", "SP3D", "SP3D2")),
    "aromatic": (_Atom.GetIsAromatic, _FLAG),
    "in_ring": (_Atom.IsInRing, _FLAG),
}
_STEREO = (f"STEREO{name}" for name in ("NONE", "Z", "E", "CIS", "TRANS", "ANY"))
BOND_FEATURES = {
    "bond": (_Bond.GetBondType, _named(Chem.BondType, "SINGLE", "DOUBLE", "TRIPLE", "AROMATIC")),
    "stereo": (_Bond.GetStereo, _named(Chem.BondStereo, *_STEREO)),
    "conjugated": (_Bond.GetIsConjugated, _FLAG),
}


@dataclass(frozen=True)
class Parsed:
    """A row that could not be read has no atoms, and its reason in `problems`."""

    sizes: np.ndarray
    bond_counts: np.ndarray
    ends: np.ndarray  # [2, bonds], counted within each molecule
    atoms: dict[str, np.ndarray]  # RDKit's value of each feature
    bonds: dict[str, np.ndarray]
    problems: dict[int, str]
    scaffolds: list[str]

    def without(self, problems: dict[int, str]) -> Parsed:
        kept = ~np.isin(np.arange(len(self.sizes)), list(problems))
        atoms, bonds = np.repeat(kept, self.sizes), np.repeat(kept, self.bond_counts)
        return Parsed(
            self.sizes * kept,
            self.bond_counts * kept,
            self.ends[:, bonds],
            {name: values[atoms] for name, values in self.atoms.items()},
            {name: values[bonds] for name, values in self.bonds.items()},
            dict(sorted((self.problems | problems).items())),
            self.scaffolds,
        )


def names_of(feature: str, values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each value's place in a list of names."""
    known = (ATOM_FEATURES | BOND_FEATURES)[feature][1]
    places = np.full(2**16, len(known), np.int8)
    places[list(known)] = np.arange(len(known))
    return places[values], [*known.values(), _OTHER]


def parse(texts: Sequence[str], with_scaffolds: bool) -> Parsed:
    of_bonds = [_Bond.GetBeginAtomIdx, _Bond.GetEndAtomIdx, *(read for read, _ in BOND_FEATURES.values())]
    atom_values: list[Any] = [(read, array.array("h")) for read, _ in ATOM_FEATURES.values()]
    bond_values: list[Any] = [(read, array.array("h")) for read in of_bonds]
    counts, problems, scaffolds = np.zeros((2, len(texts)), np.int64), {}, [""] * len(texts) * with_scaffolds
    with rdBase.BlockLogs():
        for row, text in enumerate(texts):
            if row % _ROWS_BETWEEN_REPORTS == 0:
                progress.report(row, len(texts))
            molecule = _molecule(text)
            if isinstance(molecule, str):
                problems[row] = molecule
                continue
            counts[:, row] = size, bond_count = molecule.GetNumAtoms(), molecule.GetNumBonds()
            # RDKit's own iterators are written in Python, and take as long as all the rest.
            atoms = list(map(molecule.GetAtomWithIdx, range(size)))
            bonds = list(map(molecule.GetBondWithIdx, range(bond_count)))
            for members, features in ((atoms, atom_values), (bonds, bond_values)):
                for read, values in features:
                    values.extend(map(read, members))
            if with_scaffolds:
                scaffolds[row] = MurckoScaffoldSmiles(mol=molecule, includeChirality=True)
    of_atom, (*ends, bond, stereo, conjugated) = ([np.array(v) for _, v in part] for part in (atom_values, bond_values))
    by_name = (
        dict(zip(ATOM_FEATURES, of_atom, strict=True)),
        dict(zip(BOND_FEATURES, (bond, stereo, conjugated), strict=True)),
    )
    return Parsed(counts[0], counts[1], np.array(ends), *by_name, problems, scaffolds)


def _parser(sanitize: bool) -> Any:
    settings: Any = Chem.SmilesParserParams()
    settings.parseName = False  # or "CC O" would be ethane, named O
    settings.sanitize = settings.removeHs = sanitize
    return settings


_CHECKING, _LENIENT = _parser(True), _parser(False)


def _molecule(text: str) -> Chem.Mol | str:
    """Or why there is none."""
    if not text:
        return "the SMILES is missing"
    if len(text) > LONGEST_SMILES:
        return f"the SMILES is longer than {LONGEST_SMILES:,} characters"
    if not (text.isascii() and text.isprintable()):  # RDKit would read up to the first other character
        return "the SMILES has a character that is not plain ASCII"
    if (molecule := Chem.MolFromSmiles(text, _CHECKING)) is not None and molecule.GetNumAtoms():
        return molecule
    unchecked = Chem.MolFromSmiles(text, _LENIENT)
    for problem in Chem.DetectChemistryProblems(unchecked) if unchecked is not None else ():
        if problem.GetType() == "AtomValenceException":
            return f"RDKit does not allow the valence of {unchecked.GetAtomWithIdx(problem.GetAtomIdx()).GetSymbol()}"
        return "RDKit cannot kekulise it" if "Kekulize" in problem.GetType() else problem.Message()
    return "it is not valid SMILES"
