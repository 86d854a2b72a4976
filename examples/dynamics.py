"""Relax a structure with a trained force field, then run dynamics at constant energy.

python train.py experiment=molecules data.path=train.xyz output_dir=outputs/field
python examples/dynamics.py outputs/field train.xyz trajectory.xyz
"""

import argparse
import time
from pathlib import Path

import ase.io
import numpy as np
from ase import units
from ase.md.verlet import VelocityVerlet
from ase.optimize import BFGS

import nonlinlab

STEPS_BETWEEN_FRAMES = 20

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run")
    parser.add_argument("structure", help="a file that ASE reads; its last frame is the start")
    parser.add_argument("output", type=Path, help="the trajectory, as extended XYZ")
    parser.add_argument("--kelvin", type=float, default=500)
    parser.add_argument("--picoseconds", type=float, default=10)
    parser.add_argument("--step", type=float, default=0.5, help="in fs")
    arguments = parser.parse_args()

    with arguments.output.open("x") as file:  # never over another file
        atoms = ase.io.read(arguments.structure)
        atoms.calc = nonlinlab.calculator(arguments.run)
        BFGS(atoms, logfile=None).run(fmax=0.01, steps=500)
        # From a minimum, half of the kinetic energy turns into potential energy.
        spread = np.sqrt(2 * arguments.kelvin * units.kB * atoms.get_masses())[:, None]
        atoms.set_momenta(spread * np.random.default_rng(0).normal(size=(len(atoms), 3)))
        steps, start, records = round(1000 * arguments.picoseconds / arguments.step), time.perf_counter(), []

        def record() -> None:
            records.append((atoms.get_total_energy() / len(atoms), atoms.get_temperature()))
            ase.io.write(file, atoms, format="extxyz")

        dynamics = VelocityVerlet(atoms, arguments.step * units.fs)
        dynamics.attach(record, STEPS_BETWEEN_FRAMES)
        dynamics.run(steps)
    energies, temperatures = np.transpose(records)
    print(f"{steps / (time.perf_counter() - start):.0f} steps a second, at a mean of {temperatures.mean():.0f} K")
    print(f"The total energy stayed within {1000 * abs(energies - energies[0]).max():.2f} meV an atom of its start")
