"""`data=smiles`: a table with a molecule in each row."""

from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from nonlinlab.data.datasets.graphs import Graphs
from nonlinlab.data.datasets.targets import Labels
from nonlinlab.data.readers import features
from nonlinlab.data.readers.graph_tables import GRAPH_LABEL, read_labels
from nonlinlab.data.readers.marks import read_split
from nonlinlab.data.readers.options import Options
from nonlinlab.data.tables.table import SUFFIXES, Table
from nonlinlab.errors import UserError
from nonlinlab.files.texts import plain_name

_SMILES = ("smiles", "canonical_smiles", "isomeric_smiles", "smile", "smi")
_ID = ("id", "mol_id", "molecule_id", "compound_id", "name", "compound", "molecule_chembl_id", "cid")


def read_smiles(path: str, scaffolds: bool = False, **choices: Any) -> Graphs:
    """With `scaffolds`, each molecule's is found too. The other arguments are the keys of `data=smiles`."""
    if find_spec("rdkit") is None:
        raise UserError("data=smiles needs RDKit: install nonlinlab's smiles extra, or pip install rdkit.")
    from nonlinlab.data.datasets.compounds import Compounds
    from nonlinlab.data.readers import chemistry

    options, file = Options.without(("directed", "edge_features"), **choices), Path(path).expanduser()
    if not (file.is_file() and plain_name(file).endswith((*SUFFIXES, ".txt", ".smi"))):
        raise UserError(f"{path} is no table. Give a .csv, .tsv or .parquet file with a column of SMILES.")
    table = Table(file, [*_SMILES, *_ID, *GRAPH_LABEL, "split"], options)
    smiles = table.require("smiles", *_SMILES)
    if not (count := len(smiles.cells)):
        raise UserError(f"{path} has no rows.")
    own = [*chemistry.ATOM_FEATURES, *chemistry.BOND_FEATURES]
    unwanted = {name for name in own if not table.find(name) and options.says("ignore", name)}
    options.found += own
    options.reading.unused += [name for name in own if name in unwanted]

    parse = cache(partial(chemistry.parse, np.where(smiles.missing, "", smiles.written).tolist(), scaffolds))
    if options.graph_features or options.group:
        _fill_rows(table, list(parse().problems), [*options.graph_features, *options.group])
    named = {"groups": table.groups(count), "graph_features": features.named_columns(table, "graphs")}
    labels, ids, split = read_labels(table, GRAPH_LABEL), table.take("id", *_ID), read_split(table, count)
    if not (labels or options.label) and options.inherited is None:  # a trained model knows its labels' names
        labels = _evident_labels(table)
    reading = options.close(path, table.unused())  # if it can be, a wrong name is refused before the slow part
    return Compounds.of(
        smiles,
        parse(),
        unwanted,
        ids=smiles.cells.index.to_numpy() if ids is None else ids.written,
        labels=labels,
        split=split,
        reading=reading,
        **named,
    )


def _fill_rows(table: Table, unreadable: list[int], names: list[str]) -> None:
    """A molecule that cannot be read has no descriptors either. No model gets it, so any other row's cells will do."""
    for name in filter(None, map(table.find, names)):
        column, rows = table.column[name], np.arange(len(table.column[name].cells))
        rows[unreadable] = np.isin(rows, unreadable).argmin()
        table.column[name] = replace(column, cells=column.cells.iloc[rows].set_axis(column.cells.index))


def _evident_labels(table: Table) -> Labels | None:
    """The columns that are left, if that is just one, or if all hold 0 and 1."""
    names = [name for name in table.left if not (table.leave_out(name) or name == table.grouping)]
    if not names or any(table.column[name].holds_lists for name in names):
        return None
    labels = Labels.read([table.column[name] for name in names], table.options, names)
    if len(names) > 1 and not labels.are_flags():
        return None
    for name in names:
        table.claim(None, name)
    labels.is_inferred = True
    return labels
