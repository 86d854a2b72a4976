import numpy as np
import pytest
import torch
from ase import Atoms
from ase.neighborlist import neighbor_list
from helpers import DEVICES
from scipy.special import eval_legendre

from nonlinlab.errors import UserError
from nonlinlab.linalg import Segments
from nonlinlab.nn import EquivariantGNN, EquivariantMLP, ForceField, haar_unitary
from nonlinlab.nn.atomistic.harmonics import Harmonics
from nonlinlab.nn.atomistic.neighbours import find_neighbours
from nonlinlab.nn.atomistic.surroundings import Surroundings, environment_channels

NETWORKS = {
    "kernels": lambda: EquivariantGNN(2, 16, 2, degree=3),
    "torch": lambda: EquivariantGNN(2, 6, 3, degree=2, activation="sigmoid", invariant="inner_product"),
    "softsign": lambda: EquivariantGNN(2, 16, 2, degree=1, activation="softsign"),
    "mlp": lambda: Surroundings(
        EquivariantMLP(environment_channels(2), 8, 1, 2, field="real", invariant_output=True), 2
    ),
}
REFERENCES = [-13.6, -1029.5]
SKEWED = [[2.9, 0.0, 0.3], [1.2, 3.1, 0.0], [-0.4, 0.9, 3.4]]  # smaller than the radius
BOUNDARIES = [True, False, (True, False, True)]


@pytest.fixture(params=NETWORKS)
def field(request):
    return ForceField(NETWORKS[request.param](), [1, 6], 0.7, REFERENCES).double().eval()


def frame(pbc=True):
    return Atoms("CHH", [[0.1, 0.2, 0.0], [1.1, 0.3, 0.4], [-3.2, 4.4, 1.6]], cell=SKEWED, pbc=pbc)


def answer(field, *frames):
    device = field.references.device
    x, numbers = (torch.tensor(np.concatenate([f.arrays[name] for f in frames])) for name in ("positions", "numbers"))
    cell, pbc = (torch.tensor(np.array([getattr(f, name) for f in frames])) for name in ("cell", "pbc"))
    batch = Segments(torch.tensor([0, *map(len, frames)]).cumsum(0), len(x))
    outputs = field(*(part.to(device) for part in (x, numbers, batch, cell, pbc)))
    return {name: value.numpy(force=True) for name, value in outputs.items()}


def test_harmonics_obey_the_addition_theorem():
    a, b = torch.nn.functional.normalize(torch.randn(2, 50, 3, dtype=torch.float64), dim=2)
    harmonics = Harmonics(3)
    for degree, products in enumerate((harmonics(a) * harmonics(b)).split(harmonics.sizes)):
        np.testing.assert_allclose(products.sum(0), eval_legendre(degree, (a * b).sum(1).numpy()), atol=1e-12)


@pytest.mark.parametrize("pbc", [*BOUNDARIES, (False, True, False)])
def test_neighbours_are_ases(pbc):
    atoms = frame(pbc)
    atoms.cell[~atoms.pbc] = 0
    x, cell, periodic = (torch.tensor(np.array(part)) for part in (atoms.positions, [atoms.cell], [atoms.pbc]))
    ours = find_neighbours(x, Segments.uniform(1, 3, x.device), cell, periodic, 5.0)
    rows = np.column_stack([ours.i, ours.j, ours.shifts]), np.column_stack(neighbor_list("ijS", atoms, 5.0))
    assert len(rows[0]) and sorted(rows[0].tolist()) == sorted(rows[1].tolist())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("pbc", BOUNDARIES)
def test_forces_and_stress_are_finite_differences_of_the_energy(field, pbc, device):
    field, atoms, rng, step = field.to(device), frame(pbc), np.random.default_rng(0), 1e-5
    direction, strain = rng.normal(size=(2, 3, 3))
    moved, strained = [atoms.copy(), atoms.copy()], [atoms.copy(), atoms.copy()]
    for sign, one, other in zip((1, -1), moved, strained, strict=True):
        one.positions += sign * step * direction
        other.set_cell(other.cell @ (np.eye(3) + sign * step * strain), scale_atoms=True)
    exact, energies = answer(field, atoms), answer(field, *moved, *strained)["energy"]
    slopes = (energies[::2] - energies[1::2]) / (2 * step)
    expected = -(exact["y"] * direction).sum(), (exact["stress"] * strain).sum() * atoms.get_volume()
    np.testing.assert_allclose(slopes, expected, rtol=1e-4, atol=2e-7)
    assert abs(slopes).min() > 1e-5


def test_rotation_reflection_translation_wrapping_and_order_are_symmetries(field):
    atoms, order = frame(), [2, 0, 1]
    u = haar_unitary(1, 3, torch.float64)[0].numpy()
    u = -u * np.linalg.det(u)
    moved = Atoms(atoms.numbers[order], atoms.positions[order] @ u + 7, cell=atoms.cell @ u, pbc=True)
    moved.wrap()
    before, after = answer(field, atoms), answer(field, moved)
    expected = {"y": before["y"][order] @ u, "energy": before["energy"], "stress": u.T @ before["stress"] @ u}
    torch.testing.assert_close(after, expected, rtol=1e-9, atol=1e-9)
    assert abs(after["y"] - before["y"][order]).max() > 1e-4


def test_a_supercell_has_the_same_energy_for_each_atom_whatever_shares_its_batch(field):
    small, mixed = answer(field, frame()), answer(field, frame(False), frame() * (2, 1, 2), Atoms("H"))
    np.testing.assert_allclose(mixed["energy"][1], 4 * small["energy"][0], rtol=0, atol=1e-8)
    np.testing.assert_allclose(mixed["y"][3:15], np.tile(small["y"], (4, 1)), atol=1e-9)
    np.testing.assert_allclose(mixed["stress"][1:], [small["stress"][0], np.zeros((3, 3))], atol=1e-10)


def test_the_energy_is_smooth_at_the_radius_and_additive_beyond_it(field):
    def apart(distance):
        return Atoms("HCCH", [[-1, 0.3, 0], [0, 0, 0], [distance, 0, 0], [distance + 1, 0, 0.5]])

    near, far, closer = (answer(field, apart(distance)) for distance in (5 - 1e-5, 5 + 1e-5, 4))
    parts = answer(field, apart(9)[:2], apart(9)[2:])
    assert abs(near["y"] - far["y"]).max() < 1e-5 < abs(closer["y"] - far["y"]).max()
    np.testing.assert_allclose([*near["energy"], *far["energy"]], parts["energy"].sum(), rtol=0, atol=1e-9)


def test_float32_keeps_the_digits_of_large_energies_and_far_atoms():
    field = ForceField(NETWORKS["kernels"](), [1, 6], references=[-13.6, -1e6 - 0.123456]).float()
    far = frame(False)
    far.translate(1e5)
    single, double = answer(field, far), answer(field.double(), frame(False))
    torch.testing.assert_close(single, double, rtol=0, atol=1e-5, check_dtype=False)


def test_a_lone_atom_has_exactly_its_reference():
    field = ForceField(NETWORKS["kernels"](), [1, 6], references=REFERENCES, isolated=[6]).double()
    hydrogen, carbon = answer(field, Atoms("H"), Atoms("C"))["energy"]
    assert carbon == pytest.approx(REFERENCES[1], abs=1e-10) and abs(hydrogen - REFERENCES[0]) > 1e-3


def test_padded_frames_give_forces_whose_jacobian_is_symmetric(field):
    x, numbers = torch.randn(1, 4, 3, dtype=torch.float64), torch.tensor([[6, 1, 1, 0]])
    expected = answer(field, Atoms("CHH", x[0, :3].numpy()))["y"]
    np.testing.assert_allclose(field(x, numbers)[0], np.r_[expected, np.zeros((1, 3))], atol=1e-12)
    jacobian = torch.autograd.functional.jacobian(lambda p: field(p, numbers), x).view(12, 12)
    torch.testing.assert_close(jacobian, jacobian.T)
    assert jacobian.any()


def test_the_gradient_of_a_force_loss_is_a_finite_difference(field):
    inputs = torch.tensor(frame().positions), torch.tensor(frame().numbers), None, torch.tensor([SKEWED])
    start = torch.nn.utils.parameters_to_vector(field.train().parameters()).detach()
    direction = torch.randn_like(start)

    def loss(step):
        torch.nn.utils.vector_to_parameters(start + step * direction, field.parameters())
        return sum(output.sin().sum() for output in field(*inputs).values())

    gradient = torch.cat([part.flatten() for part in torch.autograd.grad(loss(0), list(field.parameters()))])
    torch.testing.assert_close(gradient @ direction, (loss(1e-6) - loss(-1e-6)) / 2e-6, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (0.3 * np.eye(3), "over 2,000 neighbours"),
        (np.diag([3.0, 3.0, 0.0]), "no extent"),
        ([[3, 0, 0], [3e5, 3, 0], [0, 0, 3]], "Reduce it"),
    ],
)
def test_a_cell_that_would_exhaust_the_search_is_refused(cell, message):
    with pytest.raises(ValueError, match=message):
        answer(ForceField(NETWORKS["kernels"](), [1, 6]), Atoms("C", cell=cell, pbc=True))


def test_a_batch_past_the_memory_is_refused_before_it_is_computed():
    field = ForceField(EquivariantGNN(2, 16, 1), [1, 6])
    field.network.width = 10**12
    with pytest.raises(UserError, match="A batch of 3 atoms"):
        answer(field, frame())
