import multiprocessing
import sys
import weakref

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nonlinlab.linalg import Segments, diagonalize, dispatch, singular_values, stock_diagonalize
from nonlinlab.linalg.cpu import threads

DTYPES = [torch.float32, torch.float64]
TOLERANCE = {torch.float32: 2e-6, torch.float64: 1e-12}  # relative to σ₁², as the manual states
SPECTRA = {
    "spread": lambda k, rng: rng.uniform(0.1, 1, k),
    "clustered": lambda k, rng: rng.choice([1, 0.3], k) * (1 + 1e-9 * rng.normal(size=k)),
    "graded": lambda k, rng: np.logspace(0, -14, k),
    "deficient": lambda k, rng: rng.uniform(0.1, 1, k) * (np.arange(k) <= k // 3),
    "tied": lambda k, rng: np.ones(k),
}


def with_spectrum(rows, columns, kind, seed):
    rng, k = np.random.default_rng(seed), min(rows, columns)
    u, v = (np.linalg.qr(rng.normal(size=(size, k)))[0] for size in (rows, columns))
    return torch.from_numpy(u * SPECTRA[kind](k, rng) @ v.T)


def value_and_gradient(x, *args, **options):
    x = x.detach().requires_grad_()
    y = diagonalize(x, *args, **options)
    y.backward(torch.arange(y.numel(), device=y.device).view_as(y).cos().to(y.dtype))
    return y.detach(), x.grad


@pytest.mark.parametrize("dtype", DTYPES)
@given(st.integers(1, 150), st.integers(1, 70), st.sampled_from(list(SPECTRA)), st.integers(0, 999))
def test_output_has_the_inputs_geometry_and_lapacks_singular_values(device, dtype, rows, columns, kind, seed):
    m = with_spectrum(rows, columns, kind, seed).to(dtype)
    y, gradient = value_and_gradient(m.to(device))
    m, y = m.double().numpy(), y.double().cpu().numpy()
    squares = np.zeros(columns)
    squares[: min(m.shape)] = np.linalg.svd(m, compute_uv=False) ** 2
    np.testing.assert_allclose(y @ y.T, m @ m.T, rtol=0, atol=TOLERANCE[dtype] * squares[0])
    np.testing.assert_allclose(y.T @ y, np.diag(squares), rtol=0, atol=TOLERANCE[dtype] * squares[0])
    assert gradient.isfinite().all()


@pytest.mark.parametrize("shape", [(9, 4), (3, 7), (70, 5), (1, 3), (6, 1), (12, 12)])
def test_value_and_gradient_equal_lapacks_up_to_signs(device, shape):
    x = torch.randn(shape, dtype=torch.float64, device=device, requires_grad=True)
    ours, theirs = diagonalize(x), stock_diagonalize(x)
    theirs = theirs * (ours * theirs).sum(0).sign().detach()
    direction = torch.randn_like(ours)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-9)
    gradients = [torch.autograd.grad(y, x, direction)[0] for y in (ours, theirs)]
    torch.testing.assert_close(*gradients, rtol=0, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"rank": 2}, {"sign": "smooth"}], ids=str)
def test_gradcheck_on_an_uneven_unsorted_batch(device, options):
    batch = torch.tensor([2, 0, 0, 3, 2, 0, 0, 0, 2, 0], device=device)
    x = torch.randn(10, 4, dtype=torch.float64, device=device, requires_grad=True)
    assert torch.autograd.gradcheck(lambda m: diagonalize(m, batch, **options), x)


DEGENERATE = {
    "zeros": torch.zeros(5, 4),
    "identity": torch.eye(4),
    "rank one": torch.arange(1.0, 6)[:, None] * torch.ones(4),
    "repeated": torch.diag(torch.tensor([2.0, 2, 1, 1])),
    "one node": torch.tensor([[1.0, -2, 3, 0]]),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_input_gives_finite_output_and_gradient(device, name, scale, dtype):
    m = DEGENERATE[name].to(device, dtype)
    y, gradient = value_and_gradient(m * scale)
    assert gradient.isfinite().all()
    torch.testing.assert_close((y / scale) @ (y / scale).T, m @ m.T, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_gradient_is_the_same_at_every_scale(device, scale):
    x = torch.randn(8, 4, device=device)
    torch.testing.assert_close(value_and_gradient(x * scale)[1], value_and_gradient(x)[1], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("poison", [torch.nan, torch.inf])
def test_a_nan_stays_in_its_graph_and_is_not_hidden(device, poison):
    x, batch = torch.randn(14, 5, device=device), torch.tensor([0] * 3 + [1] * 4 + [2] * 7, device=device)
    clean = value_and_gradient(x, batch)
    x[4, 2] = poison
    for dirty, expected in zip(value_and_gradient(x, batch), clean, strict=True):
        assert dirty[batch == 1].isnan().all()
        torch.testing.assert_close(dirty[batch != 1], expected[batch != 1])


@given(st.lists(st.integers(1, 90), min_size=1, max_size=6), st.integers(1, 20))
def test_a_graph_ignores_node_order_and_its_neighbours_in_the_batch(device, sizes, width):
    torch.manual_seed(sum(sizes))
    x = torch.randn(sum(sizes), width, dtype=torch.float64, device=device)
    batch, order = torch.repeat_interleave(torch.tensor(sizes)).to(device), torch.randperm(len(x))
    alone = torch.cat([diagonalize(graph) for graph in x.split(sizes)])
    torch.testing.assert_close(diagonalize(x[order], batch[order]), alone[order], rtol=0, atol=1e-8)


def test_a_column_symmetric_about_zero_gets_a_sign_that_ignores_node_order(device):
    x = torch.nn.functional.normalize(torch.randn(200, 2, 6, device=device), dim=2)
    torch.testing.assert_close(diagonalize(x.flip(1)).flip(1), diagonalize(x), rtol=0, atol=1e-4)


def test_rank_keeps_the_first_columns_in_value_and_gradient(device):
    x = torch.randn(3, 9, 6, dtype=torch.float64, device=device, requires_grad=True)
    cut, full = diagonalize(x, rank=2), diagonalize(x)
    assert torch.equal(cut[..., :2], full[..., :2]) and not cut[..., 2:].any()
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x)[0] for y in (cut, full[..., :2])))


def test_smooth_sign_is_tanh_of_the_singular_vectors_sum(device):
    x = torch.randn(7, 3, dtype=torch.float64, device=device)
    u, s, qt = torch.linalg.svd(x, full_matrices=False)
    torch.testing.assert_close(diagonalize(x, sign="smooth"), u * s * torch.tanh(3 * qt.sum(1)))


def test_mixed_precision_keeps_the_full_precision_result(device):
    x = torch.randn(2, 9, 4, device=device)
    with torch.autocast(device.type, torch.bfloat16):
        inside, gradient = value_and_gradient(x)
        half = diagonalize(x.bfloat16())
    torch.testing.assert_close((inside, gradient), value_and_gradient(x))
    assert torch.equal(half, diagonalize(x.bfloat16().float()).bfloat16())


def test_singular_values_of_a_batch_with_an_empty_graph(device):
    x = torch.diag(torch.tensor([3.0, 4, 5], device=device))
    expected = torch.tensor([[4.0, 3, 0], [0, 0, 0], [5, 0, 0]], dtype=torch.float64, device=device)
    torch.testing.assert_close(singular_values(x, torch.tensor([0, 0, 2], device=device)), expected, rtol=1e-6, atol=0)


@pytest.mark.parametrize(
    ("x", "batch"),
    [(torch.ones(3), None), (torch.ones(3, 2), torch.zeros(2).long()), (torch.ones(3, 2, dtype=torch.cfloat), None)],
)
def test_wrong_input_is_refused(x, batch):
    with pytest.raises((TypeError, ValueError), match="must"):
        diagonalize(x, batch)


def _check_in_child(x, expected):
    sys.exit(not np.array_equal(diagonalize(x).numpy(), expected))


def test_threads_follow_torch_change_nothing_and_survive_a_fork(monkeypatch):
    monkeypatch.setattr(dispatch, "LARGEST_ORDER", 160)
    x = torch.randn(64, 30, 16)
    expected = value_and_gradient(x)
    torch.set_num_threads(2)
    try:
        torch.testing.assert_close(value_and_gradient(x), expected, rtol=0, atol=0)
        assert torch.get_num_threads() == 2
        result = np.empty((64, 1))
        watcher = weakref.ref(result)
        threads.run(lambda worker, workers, out: out.fill(workers), 2, result)
        assert (result == 2).all()
        del result
        assert watcher() is None, "a kernel's arrays must be freed without a garbage collection"
        child = multiprocessing.get_context("fork").Process(target=_check_in_child, args=(x, expected[0].numpy()))
        child.start()
        child.join(60)
        child.kill()
        assert child.exitcode == 0
    finally:
        torch.set_num_threads(1)


@pytest.mark.cuda
def test_a_gpu_batch_of_prepared_segments_matches_the_cpu():
    x, segments = torch.randn(100, 40), Segments(torch.tensor([0, 3, 60, 100]), 100)
    on_gpu = diagonalize(x.cuda(), segments.to(torch.device("cuda")))
    torch.testing.assert_close(on_gpu.cpu(), diagonalize(x, segments), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("damping", [1e-4, 0.5])
def test_the_smooth_signs_gradient_stays_small_beside_tiny_singular_values(device, damping):
    u, q = (torch.linalg.qr(torch.randn(rows, 6, dtype=torch.float64)).Q for rows in (20, 6))
    x = (u * torch.tensor([1, 0.4, 0.15, 1e-2, 1e-3, 1e-4]) @ q.T).float().to(device).requires_grad_()
    weights = torch.randn_like(x)
    (gradient,) = torch.autograd.grad((diagonalize(x, sign="smooth", damping=damping) * weights).sum(), x)
    assert gradient.norm() < 3 * weights.norm()


@pytest.mark.parametrize("ptr", [[1, 3, 5], [0, 3, 4], [0, 3, 9], [0, 4, 2, 5], [0.0, 5.0], [[0, 5]], []], ids=str)
def test_segments_refuse_a_ptr_that_does_not_cover_the_nodes(ptr):
    with pytest.raises(ValueError, match="rise from 0 to the 5 nodes"):
        Segments(torch.tensor(ptr), 5)
