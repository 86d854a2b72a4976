import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nonlinlab.linalg import Segments, spectral_map


def assert_equals_lapacks(sizes, width, dtype, device):
    x = torch.randn(sum(sizes), width, dtype=dtype, device=device, requires_grad=True)
    parts = []
    for m in x.split(sizes):
        u, s, qh = torch.linalg.svd(m, full_matrices=False)
        parts.append(u * (0.5 * s + 2 * s / (s**2 / len(m) + 0.3)) @ qh)
    ours = spectral_map(x, torch.repeat_interleave(torch.tensor(sizes)).to(device), shift=0.3, gain=2, slope=0.5)
    torch.testing.assert_close(ours, torch.cat(parts))
    direction = torch.randn_like(x)
    torch.testing.assert_close(*(torch.autograd.grad(y, x, direction)[0] for y in (ours, torch.cat(parts))))


@given(st.lists(st.integers(1, 150), min_size=1, max_size=4), st.integers(1, 80))
def test_it_applies_f_to_lapacks_singular_values(device, sizes, width):
    torch.manual_seed(width)
    assert_equals_lapacks(sizes, width, torch.float64, device)


@pytest.mark.parametrize("m", [torch.eye(4), torch.zeros(3, 5), torch.ones(6, 2)], ids=["identity", "zeros", "rank 1"])
def test_gradient_is_exact_at_repeated_singular_values(device, m):
    inputs = [t.to(device, torch.float64).requires_grad_() for t in (m, *torch.tensor([0.7, 1.3, 0.2]))]
    assert torch.autograd.gradcheck(lambda x, c, g, s: spectral_map(x, shift=c, gain=g, slope=s), inputs)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_singular_input_at_extreme_scales_stays_finite(device, scale):
    x = (scale * torch.ones(2, 6, 4, device=device)).requires_grad_()
    y = spectral_map(x)
    y.sum().backward()
    assert y.isfinite().all() and x.grad.isfinite().all()


def test_a_nan_stays_in_its_graph(device):
    x = torch.randn(3, 5, 4, device=device)
    x[1, 0, 0] = torch.nan
    assert spectral_map(x).isnan().flatten(1).any(1).tolist() == [False, True, False]


@pytest.mark.parametrize("gaps", [torch.tensor([1, 1, 1, 10**12, 10**12]), Segments(torch.tensor([0, 0, 3, 3, 5]), 5)])
def test_graphs_without_nodes_change_nothing(device, gaps):
    x = torch.randn(5, 3, dtype=torch.float64, device=device, requires_grad=True)
    results = [spectral_map(x, gaps.to(device)), torch.cat([spectral_map(x[:3]), spectral_map(x[3:])])]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), x) for y in results))


@pytest.mark.parametrize("sizes", [[4, 4], [2, 9, 5]])
def test_complex_matrices_get_lapacks_values_and_gradient(device, sizes):
    assert_equals_lapacks(sizes, 3, torch.complex128, device)
