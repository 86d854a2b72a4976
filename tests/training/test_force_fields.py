import ase.io
import numpy as np
import pytest
import torch
from ase import Atoms, units
from ase.calculators.fd import calculate_numerical_forces, calculate_numerical_stress
from ase.md.verlet import VelocityVerlet
from ase.optimize import BFGS
from helpers import copper_frames, evaluate, predict, water_frames

import nonlinlab
from nonlinlab.cli import main
from nonlinlab.config import Composer, validate
from nonlinlab.data.batch import outputs_of
from nonlinlab.data.reading import read_data
from nonlinlab.errors import UserError
from nonlinlab.inference.assembly import build_model
from nonlinlab.runs import RunFolder
from nonlinlab.tasks import task_for

SMALL = ["experiment=molecules", "model.hidden_channels=16", "model.num_layers=2", "model.degree=2", "model.radius=4"]


@pytest.fixture(scope="module")
def copper(tmp_path_factory):
    """A run on periodic and open frames of several sizes, of which the last four are for testing."""
    root, frames = tmp_path_factory.mktemp("copper"), copper_frames(28)
    del frames[0].calc.results["forces"], frames[1].calc.results["energy"]
    ase.io.write(root / "train.xyz", frames[:24]), ase.io.write(root / "test.xyz", frames[24:])
    words = [f"data.path={root / 'train.xyz'}", f"data.test_path={root / 'test.xyz'}", "data.batch_size=4"]
    words += ["trainer.max_epochs=12", "trainer.precision=64", "trainer.accelerator=cpu", "logger=none"]
    assert main(["train", *SMALL, *words, f"output_dir={root / 'run'}"]) == 0
    return RunFolder(root / "run")


@pytest.mark.xdist_group("copper")
class TestATrainedForceField:
    def test_its_scores_are_those_of_its_predictions_and_of_its_calculator(self, copper, tmp_path):
        source, summary = copper.path.parent / "test.xyz", copper.summary()
        assert main(["predict", f"run={copper.path}", f"input={source}", f"output={tmp_path / 'out.xyz'}"]) == 0
        arrays, written = predict(copper.path, source, tmp_path / "out.npz"), ase.io.read(tmp_path / "out.xyz", ":")
        errors = {"mae": [], "energy_mae": [], "energy_per_atom_mae": [], "stress_mae": []}
        for k, (true, ours) in enumerate(zip(ase.io.read(source, ":"), written, strict=True)):
            live = Atoms(true, calculator=nonlinlab.calculator(copper.path))
            for forces in (live.get_forces(), arrays["prediction"][k, : len(true)]):
                np.testing.assert_allclose(forces, ours.get_forces(), atol=1e-7)
            assert [live.get_potential_energy(), arrays["energy"][k]] == pytest.approx(
                [ours.get_potential_energy()] * 2
            )
            np.testing.assert_array_equal(ours.arrays["REF_forces"], true.get_forces())
            errors["mae"] += [*abs(ours.get_forces() - true.get_forces()).ravel()]
            errors["energy_mae"] += [abs(ours.get_potential_energy() - true.get_potential_energy())]
            errors["energy_per_atom_mae"] += [errors["energy_mae"][-1] / len(true)]
            if true.pbc.any():
                errors["stress_mae"] += [*abs(ours.get_stress(voigt=False) - true.get_stress(voigt=False)).ravel()]
        for name, values in errors.items():
            assert summary[f"test/{name}"] == pytest.approx(np.mean(values), rel=1e-4)
        assert summary["test/mae"] < 0.3 * summary["reference/zero/mae"] and summary["stability/symmetry_error"] < 1e-9
        assert "forces in 27 of 28 frames, energy in 27 of 28 frames, stress in 21" in summary["read/target"]
        assert {"stability/closed_share", "gates/layer1/kappa"} <= summary.keys()

    def test_ase_runs_dynamics_and_relaxations_with_it(self, copper):
        (atoms,) = copper_frames(1, sizes=[(2, 1, 1)], seed=9)
        atoms.calc = nonlinlab.calculator(copper.path)
        np.testing.assert_allclose(atoms.get_forces(), calculate_numerical_forces(atoms, 1e-5), atol=1e-6)
        np.testing.assert_allclose(atoms.get_stress(), calculate_numerical_stress(atoms, 1e-6), atol=1e-6)
        total = atoms.get_total_energy()
        VelocityVerlet(atoms, 2 * units.fs).run(15)
        assert abs(atoms.get_total_energy() - total) < 0.01 * atoms.get_kinetic_energy()
        assert BFGS(atoms, logfile=None).run(fmax=1e-3, steps=30)
        atoms.symbols[0] = "Au"
        with pytest.raises(ValueError, match="Au, atomic number 79, was not seen in training, which had Cu"):
            atoms.get_forces()

    def test_it_is_scored_on_whichever_properties_a_file_has(self, copper):
        scores = evaluate(copper, f"data.path={copper.path.parent / 'test.xyz'}", "data.ignore=[forces,stress]")
        assert scores["test/energy_mae"] == pytest.approx(copper.summary()["test/energy_mae"])
        assert not {"test/mae", "test/stress_mae"} & scores.keys()

    def test_fine_tuning_takes_on_another_methods_reference_energies(self, copper, train, tmp_path):
        frames = copper_frames(12, seed=5)
        for frame in frames:
            frame.calc.results["energy"] -= 5000 * len(frame)
        ase.io.write(tmp_path / "other.xyz", frames)
        folder = train(*SMALL, f"init_from={copper.path}", f"data.path={tmp_path / 'other.xyz'}", "optimizer.lr=1e-4")
        assert folder.summary()["test/energy_per_atom_mae"] < 1


@pytest.mark.parametrize("experiment", ["molecules", "beamforming"])
def test_a_ranks_empty_share_has_a_gradient_of_zero(tmp_path, experiment):
    ase.io.write(tmp_path / "m.xyz", copper_frames(4))
    source = f"data.path={tmp_path / 'm.xyz'}" if experiment == "molecules" else "data.num_train=4"
    config = validate(Composer().compose([f"experiment={experiment}", source]))
    data = read_data(config.data.plain())
    spec = data.describe(np.arange(4)) if experiment == "molecules" else data.describe(np.arange(4)).as_set()
    model, batch = build_model(config.model, spec), data.encode(spec)(np.arange(0))
    task_for(spec).total_loss(outputs_of(model, batch), batch).backward()
    assert not any(p.grad.any() for p in model.parameters() if p.grad is not None)


def test_energies_alone_train_and_a_setting_for_what_is_missing_is_refused(train, tmp_path, refusal):
    ase.io.write(tmp_path / "m.xyz", copper_frames(12))
    words = [*SMALL, f"data.path={tmp_path / 'm.xyz'}", "data.ignore=[forces,stress]"]
    summary = train(*words, "+task.outputs.energy.loss=huber").summary()
    assert "test/mae" not in summary and summary["test/energy_mae"] > 0 < summary["reference/composition/energy_mae"]
    for setting, name in (("task.loss=l1", "forces"), ("+task.outputs.stress.weight=2", "stress")):
        assert f"settings for the {name}" in refusal("train", *words, setting, f"output_dir={tmp_path / 'no'}")


def test_a_calculator_needs_to_know_the_unit_of_energy(train, tmp_path):
    (tmp_path / "m.xyz").write_text(water_frames(12))
    frames = ase.io.read(tmp_path / "m.xyz", ":")
    np.savez(tmp_path / "m.npz", z=[8, 1, 1], R=[f.positions for f in frames], F=[f.get_forces() for f in frames])
    folder = train("model=equivariant_mlp", "data=molecules", f"data.path={tmp_path / 'm.npz'}")
    with pytest.raises(UserError, match="unit of this run's energies and forces is unknown"):
        nonlinlab.calculator(folder.path)
    own = nonlinlab.load(folder.path)(torch.tensor(frames[0].positions)[None], torch.tensor([[8, 1, 1]]))[0]
    converted = nonlinlab.calculator(folder.path, energy_unit="kcal/mol").get_forces(frames[0])
    np.testing.assert_allclose(converted, own.numpy() * 0.0433641, rtol=1e-5)
