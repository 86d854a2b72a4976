import pytest
import torch

from nonlinlab.linalg.couplings import Coupling

SIZES, ROWS, PAIRS = (1, 3, 5), 5, 11
GROUP_OF = torch.eye(3, dtype=torch.float64).repeat_interleave(torch.tensor(SIZES), 0)


def sample(device, width, is_narrow, pairs=PAIRS):
    i, j = torch.randint(ROWS, (2, pairs), device=device)
    shapes = (pairs, 3, width), (9, ROWS, width), (9, pairs, 1) if is_narrow else (9, ROWS, width)
    factors = [torch.randn(shape, dtype=torch.float64, device=device, requires_grad=True) for shape in shapes]
    return Coupling(i, None if is_narrow else j, ROWS, SIZES), *factors


@pytest.mark.parametrize("is_narrow", [False, True])
@pytest.mark.parametrize("width", [5, 16, 48])  # torch's operations take the first, and the kernels the others
def test_values_and_two_derivatives_equal_einsums(device, width, is_narrow):
    coupling, w, a, b = sample(device, width, is_narrow)
    groups, rows = GROUP_OF.to(device), torch.eye(ROWS, dtype=w.dtype, device=device)[coupling.i]
    of_pairs = b.expand(-1, -1, width) if is_narrow else b[:, coupling.j]
    expected = (
        torch.einsum("kg,kpc,kpc->pgc", groups, a[:, coupling.i], of_pairs),
        torch.einsum("kg,pr,pgc,kpc->krc", groups, rows, w, of_pairs),
    )

    def with_derivatives(results):
        first = torch.autograd.grad(sum(x.sin().sum() for x in results), (w, a, b), create_graph=True)
        return results, first, torch.autograd.grad(sum(x.square().sum() for x in first), (w, a, b))

    ours = coupling.inner_products(a, b), coupling.weighted_sums(w, b)
    torch.testing.assert_close(with_derivatives(ours), with_derivatives(expected))


def test_threads_change_no_bit():
    coupling, *factors = sample("cpu", 48, True, pairs=4000)
    w, a, b = (factor.detach().float().requires_grad_() for factor in factors)
    results = []
    try:
        for threads in (2, 1):
            torch.set_num_threads(threads)
            total = coupling.weighted_sums(w, b)
            results.append((total, *torch.autograd.grad(total, (w, b), a)))
    finally:
        torch.set_num_threads(1)
    torch.testing.assert_close(*results, rtol=0, atol=0)
