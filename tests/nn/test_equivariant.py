import numpy as np
import pytest
import torch
from helpers import DEVICES

from nonlinlab.nn import MLP, EquivariantLinear, EquivariantMLP, GeneralisedActivation, haar_unitary
from nonlinlab.nn.sizing import count_parameters
from nonlinlab.stability.symmetry import relative_distance

NAMES = [
    "softsign",
    "identity",
    "threshold",
    "sigmoid",
    "tanh",
    "leaky_relu",
    "relu",
    "silu",
    "gelu",
    "softplus",
    "learned",
]
OPTIONS = [{"activation": name} for name in NAMES] + [
    {"activation": torch.cos},
    {"invariant": "squared_norm", "kappa": "shared"},
    {"invariant": "log_norm", "kappa": "fixed", "norm": True},
    {"invariant": "inner_product", "residual": False},
    {"invariant": lambda u: (u.conj() * u).real.mean(-2), "bias": False},
]


def label(options):
    return ",".join(getattr(value, "__name__", str(value)) for value in options.values())


def vectors(*shape, dtype=torch.complex128):
    return torch.randn(shape, dtype=dtype) / shape[-2] ** 0.5


def perturbed(model):
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.05 * torch.randn_like(parameter))
    return model


def test_named_activations_equal_the_papers_equations():
    u = vectors(50, 4, 3)
    size = u.norm(dim=1, keepdim=True)
    expected = {
        "softsign": u / (1 + size) + 0.07 * u,
        "identity": u,
        "threshold": torch.where(size >= 0.9, u, 0.2 * u),
        "sigmoid": torch.sigmoid(size - 0.25) * u,
    }
    for name, value in expected.items():
        sigma = GeneralisedActivation(3, name, kappa_init=0.25, residue=0.07, leak=0.2, cutoff=0.9).double()
        torch.testing.assert_close(sigma(u), value, rtol=1e-14, atol=0)
        assert count_parameters(sigma) == (3 if name == "sigmoid" else 0)


def test_the_linear_layer_is_complex_matrix_multiplication():
    layer, x = perturbed(EquivariantLinear(3, 5)).double(), 100 * vectors(6, 4, 3)
    w, b = torch.complex(*layer.weight.unbind(1)).chunk(2)
    torch.testing.assert_close(layer(x), x @ w + x / x.norm(dim=1, keepdim=True) @ b, rtol=0, atol=1e-6)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("dtype", "bound"), [(torch.complex64, 1e-5), (torch.complex128, 1e-12), (torch.float64, 1e-12)]
)
@pytest.mark.parametrize("options", OPTIONS, ids=label)
def test_it_commutes_with_unitaries_before_and_after_training(options, dtype, bound, device):
    model = EquivariantMLP(3, 16, 2, 3, field="complex" if dtype.is_complex else "real", **options)
    model = model.to(device, dtype.to_real())
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for n in (2, 9, 3):
        x, u = vectors(16, n, 3, dtype=dtype).to(device), haar_unitary(16, n, dtype).to(device)
        assert relative_distance(model(u @ x).detach(), u @ model(x).detach()) < bound
        for _ in range(3):
            optimizer.zero_grad()
            (model(x) - x[..., :2]).abs().square().mean().backward()
            optimizer.step()


@pytest.mark.parametrize("options", OPTIONS, ids=label)
def test_two_derivatives_are_finite_at_the_zero_vectors_of_real_data(shared, options):
    coils = torch.from_numpy(np.load(shared / "complex/mri_8coil.npy"))
    x = coils.flatten(1)[:, ::23].unflatten(1, (-1, 3)).permute(1, 0, 2)
    x = (x / x.abs().max()).requires_grad_()
    assert (x == 0).all(1).any()
    model = perturbed(EquivariantMLP(3, 8, 2, 2, **options))
    y = model(x)
    (first,) = torch.autograd.grad(torch.view_as_real(y + 1).square().sum(), x, create_graph=True)
    second = torch.autograd.grad(torch.view_as_real(first).square().sum(), [x, *model.parameters()])
    assert all(value.isfinite().all() for value in (y, first, *second))


@pytest.mark.parametrize("invariant_output", [False, True])
def test_working_in_the_span_changes_neither_output_nor_gradients(invariant_output):
    model, x = perturbed(EquivariantMLP(4, 8, 2, 3, invariant_output=invariant_output)).double(), vectors(5, 20, 4)
    x[0, :, 1], x[1] = 2j * x[0, :, 0], 0
    outputs = model(x), model(x.clone().requires_grad_())
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(y.real.sum(), list(model.parameters())) for y in outputs))
    assert torch.autograd.gradcheck(model, vectors(1, 6, 4).requires_grad_())


@pytest.mark.parametrize("options", [{"activation": "sigmoid", "residual": False}, {"activation": "relu"}], ids=label)
def test_depth_16_learns(options):
    model, x = EquivariantMLP(2, 16, 1, 16, **options), vectors(64, 4, 2, dtype=torch.complex64)
    target, losses = x[..., :1] * x[..., 1:].norm(dim=1, keepdim=True), []
    optimizer = torch.optim.Adam(model.parameters(), 0.003)
    for _ in range(60):
        optimizer.zero_grad()
        losses.append((model(x) - target).abs().square().mean())
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < 0.05 * losses[0]


def test_the_baseline_is_matched_in_parameters_but_not_equivariant():
    model, x, u = MLP(2, 32, 1, 3, dimension=8), vectors(9, 8, 2), haar_unitary(9, 8, torch.complex64)
    assert count_parameters(model) == pytest.approx(count_parameters(EquivariantMLP(2, 32, 1, 3)), rel=0.02)
    assert relative_distance(model(u @ x.to(u.dtype)).detach(), u @ model(x).detach()) > 0.5


def test_haar_unitaries_are_unitary_and_have_uniform_phases():
    u = haar_unitary(4000, 3, torch.complex128)
    torch.testing.assert_close(u.mH @ u, torch.eye(3, dtype=u.dtype).expand_as(u))
    assert u.mean(0).abs().max() < 0.05  # LAPACK's own Q has a diagonal of mean about −0.4
