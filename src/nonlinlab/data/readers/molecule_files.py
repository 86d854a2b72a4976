"""`data=molecules`: a file of frames, and perhaps another of test frames."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nonlinlab.data.datasets.bounds import fit_bounds
from nonlinlab.data.datasets.dataset import Split
from nonlinlab.data.datasets.frames import PROPERTIES, Frames
from nonlinlab.data.datasets.molecules import Molecules
from nonlinlab.data.datasets.signatures import among
from nonlinlab.data.readers.frame_files import FrameFile, read_frames
from nonlinlab.data.readers.marks import from_parts, read_split
from nonlinlab.data.readers.options import Options
from nonlinlab.errors import UserError, listed


def read_molecules(
    path: str,
    test_path: str | None = None,
    length_unit: str | None = None,
    energy_unit: str | None = None,
    **choices: Any,
) -> Molecules:
    """With `test_path`, that file is the test split and `path` gives the training and validation frames."""
    options = Options.without(("task", "label", "classes", "unlabelled", "positive", "directed"), **choices)
    paths = [Path(one).expanduser() for one in (path, test_path) if one is not None]
    files = [read_frames(one, options, length_unit, energy_unit) for one in paths]
    if len({file.knows_energy_unit for file in files}) > 1:
        raise UserError(f"Only one of {path} and {test_path} has a known unit of energy. Set data.energy_unit.")
    names = {kind: dict.fromkeys(file.names[kind] for file in files if kind in file.names) for kind in PROPERTIES}
    doubt = next((file.doubt for file in files if file.doubt), "")
    data = Molecules(
        Frames.joined([file.frames for file in files]),
        files=[(file.fields.source, len(file.frames.sizes)) for file in files],
        names={kind: listed(found) for kind, found in names.items() if found},
        lacking=doubt or _lacking(min(files, key=lambda file: len(file.names))),
        is_in_doubt=bool(doubt),
        energy_unit="eV" * files[0].knows_energy_unit,
        split=read_split(files[0].fields, len(files[0].frames.sizes)),
        reading=options.close(path, dict.fromkeys(name for file in files for name in file.fields.unused())),
    )
    if test_path is not None:
        _hold_out(data, data.files[0][1])
    return data


def _lacking(file: FrameFile) -> str:
    return (
        f"it lacks {file.names.get('forces', 'forces')}, and has nothing else that the model learns. The file has: "
        f"{listed(file.fields.names, 30)}. To name a column or array, set data.columns.forces, energy or stress."
    )


def _hold_out(data: Molecules, first: int) -> None:
    """Make the frames from `first` on the test part. A frame that is in both files does not train."""
    (measured,), marks, (path, test_path) = data.measured(), data.split, (name for name, _ in data.files)
    training = replace(measured, values=measured.values[:first])
    numbers, atom = data.frames.numbers, data.frames.ptr[first]
    same_elements = not len(np.setxor1d(numbers[:atom], numbers[atom:]))
    if same_elements and measured.outside(fit_bounds([training]))[first:].all():
        raise UserError(f"The atoms in {test_path} are much nearer or further than in {path}. Both must be in Å.")
    signatures = data.signatures()
    repeated = np.flatnonzero(among(signatures[:, :first], signatures[:, first:]) & ~data.is_left_out[:first])
    data.reading.split = "data.test_path" + f" and {data.reading.split}" * (marks is not None)
    data.reading.split += f", without {len(repeated):,} frames of data.path that are in both" * bool(len(repeated))
    splits = [
        Split(np.setdiff1d(train, repeated), np.setdiff1d(val, repeated), np.r_[test, first : len(data)])
        for train, val, test in (marks if isinstance(marks, list) else [marks or from_parts({}, first)])
    ]
    data.split = splits if len(splits) > 1 else splits[0]
