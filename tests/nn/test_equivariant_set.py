import pytest
import torch
from helpers import DEVICES

from nonlinlab.nn import EquivariantMLP, EquivariantSet, haar_unitary
from nonlinlab.nn.wrappers import Homogeneous
from nonlinlab.tasks.beamforming import regularised_zero_forcing

KINDS = {
    "precoders": {"free_phases": True},
    "each": {"activation": "learned"},
    "pooled": {"out_channels": 2, "svd": "none"},
    "invariant": {"out_channels": 3, "invariant_output": True, "activation": "softsign"},
}


def network(kind, **options):
    made = EquivariantSet(8, 2, **KINDS[kind], **options).double()
    for parameter in made.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return made


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.complex128, torch.float64])
@pytest.mark.parametrize("kind", KINDS)
def test_unitaries_order_and_padding_are_symmetries(kind, dtype, device):
    model, order = network(kind, scalar_channels=1).to(device), [3, 0, 4, 2, 1]
    x, u = torch.randn(3, 6, 4, dtype=dtype, device=device), haar_unitary(3, 6, dtype).to(device)
    scalars = torch.randn(3, 1, dtype=torch.float64, device=device)
    y = model(x, scalars)
    expected = y if kind == "invariant" else u @ y
    if kind in ("precoders", "each"):
        expected = torch.nn.functional.pad(expected, (0, 1))[..., order]
    moved = model(torch.nn.functional.pad(u @ x, (0, 1))[..., order], scalars)
    torch.testing.assert_close(moved, expected)
    assert not torch.allclose(model(x, scalars + 1), y)
    moved.abs().sum().backward()
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.grad is not None)


def test_a_precoder_follows_its_users_phase_and_a_mixture_does_not():
    x, phases = torch.randn(2, 4, 3, dtype=torch.complex128), torch.randn(3, dtype=torch.complex128).sgn()
    free, bound = network("precoders"), network("each")
    torch.testing.assert_close(free(x * phases), free(x) * phases)
    assert not torch.allclose(bound(x * phases), bound(x) * phases)


@pytest.mark.parametrize("svd", ["stable", "none"])
def test_with_even_gates_the_directions_are_zero_forcings_or_the_matched_filters(svd):
    model = EquivariantSet(8, 1, svd=svd, free_phases=True, activation="identity").double()
    torch.nn.init.zeros_(model.amplitudes.weight), torch.nn.init.zeros_(model.amplitudes.bias)
    h = torch.randn(5, 6, 4, dtype=torch.complex128)
    expected = regularised_zero_forcing(h, 1.0) if svd == "stable" else h
    torch.testing.assert_close(*(torch.nn.functional.normalize(w, dim=1) for w in (model(h), expected)))


@pytest.mark.parametrize("scale", [0.0, 1e-3, 1e3])
def test_a_homogeneous_network_scales_with_its_input(scale):
    inner, x = EquivariantMLP(2, 8, 1, 2), torch.randn(4, 5, 2, dtype=torch.complex64)
    torch.testing.assert_close(
        Homogeneous(inner)(scale * x), scale * Homogeneous(inner)(x), rtol=1e-3, atol=1e-5 * scale
    )
    assert not scale or not torch.allclose(inner(scale * x), scale * inner(x), rtol=1e-3, atol=1e-5 * scale)
