"""Force errors and steps of dynamics a second, through ASE, for a run of ours or a `.model` file of MACE's.

`against_mace.py` runs it in each side's own environment, with the model and the folder of the frames.
"""

import json
import sys
import time
from pathlib import Path

import ase.io
import numpy as np
from ase import units
from ase.md.verlet import VelocityVerlet

STEPS = 200


def calculator_of(model: Path):
    if model.suffix == ".model":
        from mace.calculators import MACECalculator

        return MACECalculator(str(model), default_dtype="float32")
    import nonlinlab

    return nonlinlab.calculator(model)


def force_error(calculator, file: Path) -> float:
    errors = [calculator.get_forces(frame) - frame.arrays["REF_forces"] for frame in ase.io.read(file, ":")]
    return 1e3 * float(abs(np.concatenate(errors)).mean())


if __name__ == "__main__":
    calculator, frames = calculator_of(Path(sys.argv[1])), Path(sys.argv[2])
    scores = {part: force_error(calculator, frames / f"{part}.xyz") for part in ("val", "test")}
    atoms = ase.io.read(frames / "test.xyz")
    atoms.calc, began = calculator, time.perf_counter()
    VelocityVerlet(atoms, 0.5 * units.fs).run(STEPS)
    print(json.dumps(scores | {"steps": STEPS / (time.perf_counter() - began)}))
