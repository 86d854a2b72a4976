"""The Triton kernels on the CPU, through Triton's interpreter. `test_triton.py` starts it."""

import pytest
import torch
from linalg.test_projector import GRAPHS, by_svd, entries, gradients

from nonlinlab.linalg import Segments, diagonalize, dispatch, elimination, gpu, projector

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, about lanes that are masked


@pytest.fixture(autouse=True)
def through_triton(monkeypatch):
    monkeypatch.setattr(gpu, "serves", lambda x: True)
    monkeypatch.setattr(elimination, "choose_backend", lambda x: "torch")
    monkeypatch.setattr(dispatch, "LARGEST_ORDER", 0)
    gpu.kernels.cache_clear()
    yield
    assert gpu.kernels.cache_info().currsize == 1


@pytest.mark.parametrize("name", ["self-loops", "parallel and reversed", "isolated nodes and components", "clique"])
def test_the_projector_equals_a_dense_svd(name):
    edges, nodes = GRAPHS[name]
    inputs = entries(edges, nodes)
    actual, expected = projector(*inputs, edges), by_svd(*inputs, edges)
    torch.testing.assert_close(actual, expected, rtol=1e-9, atol=1e-9)
    torch.testing.assert_close(gradients(actual, inputs), gradients(expected, inputs))


@pytest.mark.parametrize(("sizes", "width"), [([3, 47], 5), ([7, 7], 20), ([3], 1)])
def test_diagonalize_equals_an_svd_whose_columns_are_skewed_upwards(sizes, width):
    x = torch.randn(sum(sizes), width, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    x.requires_grad_()
    actual, expected = diagonalize(x, Segments(torch.tensor([0, *sizes]).cumsum(0), len(x))), []
    for graph in x.split(sizes):
        u, sigma, _ = torch.linalg.svd(graph, full_matrices=False)
        expected.append(torch.nn.functional.pad(u * sigma * (u**3).sum(0).sign(), (0, width - len(sigma))))
    torch.testing.assert_close(actual, torch.cat(expected), rtol=1e-10, atol=1e-10)
    torch.testing.assert_close(gradients([actual], x), gradients(expected, x))
