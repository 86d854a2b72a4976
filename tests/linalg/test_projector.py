"""The projector against a dense SVD."""

import itertools

import numpy as np
import pytest
import torch

from nonlinlab.linalg import Elimination, elimination, elimination_ranks, projector
from nonlinlab.linalg.cpu import pattern, threads


@pytest.fixture(params=["numba", "torch", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request, monkeypatch):
    if request.param == "torch":
        monkeypatch.setattr(elimination, "choose_backend", lambda x: "torch")
    return torch.device("cuda" if request.param == "cuda" else "cpu")


def edge_list(pairs):
    return torch.tensor(list(pairs), dtype=torch.long).view(-1, 2).T


def ring(n):
    return edge_list((i, (i + 1) % n) for i in range(n))


def grid(n):
    places = torch.arange(n * n).view(n, n)
    return torch.cat([torch.stack([p[:-1].flatten(), p[1:].flatten()]) for p in (places, places.T)], 1)


def scattered(nodes, edges, seed=0):
    return torch.randint(nodes, (2, edges), generator=torch.Generator().manual_seed(seed))


GRAPHS = {
    "no edges": (edge_list([]), 3),
    "isolated nodes and components": (edge_list([(0, 5), (5, 2), (2, 0), (3, 6)]), 8),
    "self-loops": (edge_list([(0, 0), (0, 1), (1, 1), (1, 1), (2, 2)]), 3),
    "parallel and reversed": (edge_list([(0, 1), (0, 1), (1, 0), (2, 1)]), 3),
    "clique": (edge_list(itertools.permutations(range(7), 2)), 7),
    "hub": (edge_list((0, i) for i in range(1, 150)), 150),
    "grid": (grid(9), 81),
    "many parts": (scattered(300, 220), 300),
    "dense": (scattered(40, 200), 40),
}


def entries(edges, nodes, channels=3, device="cpu"):
    generator = torch.Generator().manual_seed(1)
    rows = edges.shape[1], edges.shape[1], nodes, nodes
    return [
        torch.randn(n, channels, generator=generator, dtype=torch.float64).to(device).requires_grad_() for n in rows
    ]


def matrices(alpha, beta, mass, edges):
    nodes = torch.eye(len(mass), dtype=torch.float64)
    of_edges = alpha.T[..., None] * nodes[edges[0]] + beta.T[..., None] * nodes[edges[1]]
    return torch.cat([of_edges, mass.T.sqrt().diag_embed()], 1)


def by_svd(alpha, beta, mu, values, edges, mass=None):
    mass = mu**2 + 1e-3 if mass is None else mass
    u, sigma, qt = torch.linalg.svd(matrices(alpha, beta, mass, edges), full_matrices=False)
    of_edges, of_nodes = u.square().sum(2).T.split([len(alpha), len(mu)])
    g = qt.mT @ (qt / sigma[..., None] ** 2)
    size = g.diagonal(dim1=1, dim2=2).sqrt()
    correlation = (g / size[:, None] / size[..., None])[:, edges[0], edges[1]].T
    smoothed = (g @ (mass * values).T[..., None])[..., 0].T
    return torch.cat([of_edges, correlation], 1), torch.cat([of_nodes, smoothed], 1)


def gradients(results, inputs):
    return torch.autograd.grad(sum(part.sin().sum() for part in results), inputs)


@pytest.mark.parametrize("channels", [3, 16])
@pytest.mark.parametrize("name", GRAPHS)
def test_it_equals_a_dense_svd_and_so_do_its_gradients(name, channels, device):
    edges, nodes = GRAPHS[name]
    inputs, own = entries(edges, nodes, channels, device), entries(edges, nodes, channels)
    actual, expected = projector(*inputs, edges.to(device)), by_svd(*own, edges)
    torch.testing.assert_close(actual, expected, rtol=1e-9, atol=1e-9, check_device=False)
    torch.testing.assert_close(
        gradients(actual, inputs), gradients(expected, own), rtol=1e-5, atol=1e-6, check_device=False
    )


@pytest.mark.parametrize("name", ["self-loops", "parallel and reversed", "isolated nodes and components"])
def test_gradcheck(name, device):
    edges, nodes = GRAPHS[name]
    plan = Elimination(edges.to(device), nodes)
    assert torch.autograd.gradcheck(lambda *inputs: projector(*inputs, plan), entries(edges, nodes, 1, device))


def test_a_ring_and_a_bridge_have_the_leverages_of_resistors(device):
    edges = torch.cat([ring(6), edge_list([(0, 6)])], 1).to(device)
    ones = torch.ones(7, 1, dtype=torch.float64, device=device)
    of_edges, _ = projector(ones, -ones, 0 * ones, ones, edges, ridge=1e-8)
    assert of_edges[:, 0].tolist() == pytest.approx([5 / 6] * 6 + [1], abs=1e-6)


def test_no_order_and_no_other_graph_matters(device):
    edges, nodes = scattered(30, 60).to(device), 30
    alpha, beta, mu, values = entries(edges, nodes, 8, device)
    of_edges, of_nodes = projector(alpha, beta, mu, values, edges)
    old, listed = torch.randperm(2 * nodes).to(device), torch.randperm(120).to(device)
    both = old.argsort()[torch.cat([edges, edges.flip(1) + nodes], 1)][:, listed]
    moved = [
        torch.cat([x, 7 * x])[order]
        for x, order in zip((alpha, beta, mu, values), (listed, listed, old, old), strict=True)
    ]
    for plan in (both, Elimination(both, 2 * nodes, torch.randint(9, (2 * nodes,)))):
        actual = projector(*moved, plan)
        torch.testing.assert_close(actual[0][listed.argsort()][:60], of_edges)
        torch.testing.assert_close(actual[1][old.argsort()][:nodes], of_nodes)


@pytest.mark.parametrize("spoilt", range(4))
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_nan_stays_in_its_graph_and_channel(spoilt, value, device):
    edges = torch.cat([ring(5), ring(5) + 5], 1).to(device)
    inputs = entries(edges, 10, 8, device)
    clean = projector(*inputs, edges)
    clean += gradients(clean, inputs)
    inputs[spoilt].data[0, 0] = value
    results = projector(*inputs, edges)
    assert not results[1][:5, 8].isfinite().all()
    for actual, expected in zip(results + gradients(results, inputs), clean, strict=True):
        assert torch.equal(actual[5:], expected[5:]) and torch.equal(actual[:, 1:8], expected[:, 1:8])


@pytest.mark.parametrize("decades", [3, 8, 18])
def test_extreme_weights_give_the_svd_with_m_raised_to_its_floor(decades, device):
    edges, nodes = scattered(25, 50), 25
    weights = 10 ** torch.linspace(-decades, decades, 50, dtype=torch.float64)[:, None].expand(-1, 8)
    _, _, mu, values = (part.detach() for part in entries(edges, nodes, 8))
    squares = torch.zeros_like(mu).index_add(0, edges.flatten(), weights.repeat(2, 1) ** 2)
    mass = torch.maximum(mu**2 + 1e-3, 1e-10 * squares)
    m = matrices(weights, -weights, mass, edges)
    expected = torch.linalg.svd(m / m.norm(dim=1, keepdim=True), full_matrices=False).U.square().sum(2).T
    inputs = [part.to(device).float().requires_grad_() for part in (weights, -weights, mu, values)]
    results = projector(*inputs, edges.to(device))
    torch.testing.assert_close(torch.cat(results)[:, :8].double().cpu(), expected, rtol=0, atol=2e-5)
    assert all(part.isfinite().all() for part in gradients(results, inputs))


def test_the_gradient_passes_through_the_floor(device):
    edges = ring(3).to(device)
    alpha, beta, mu, values = entries(edges, 3, 1, device)
    inputs = alpha, beta, (1e-7 * mu).detach().requires_grad_(), values
    results = projector(*inputs, edges, ridge=1e-30)
    own = [part.detach().cpu().requires_grad_() for part in inputs]
    mass = 1e-10 * (own[0] ** 2 + own[1].roll(1, 0) ** 2) + 0 * own[2]
    expected = gradients([1e9 * by_svd(*own, ring(3), mass)[1]], own)
    torch.testing.assert_close(
        gradients([1e9 * results[1]], inputs), expected, rtol=1e-5, atol=1e-8, check_device=False
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_narrower_types_are_rounded_only_at_the_end(dtype, device):
    edges, nodes = GRAPHS["grid"]
    inputs = [part.to(dtype) for part in entries(edges, nodes, 8, device)]
    expected = [part.to(dtype) for part in by_svd(*(part.double().cpu() for part in inputs), edges)]
    torch.testing.assert_close(projector(*inputs, edges.to(device)), expected, check_device=False)


@pytest.mark.parametrize("name", ["grid", "many parts"])
def test_threads_change_no_digit(name, monkeypatch):
    edges, nodes = GRAPHS[name]
    inputs = entries(edges, nodes, 24)
    alone = projector(*inputs, edges)
    alone += gradients(alone, inputs)
    monkeypatch.setattr(threads, "_LEAST_WORK_FOR_THREADS", 0)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    shared = projector(*inputs, edges)
    assert all(map(torch.equal, shared + gradients(shared, inputs), alone))


def test_no_nodes_give_empty_results(device):
    results = projector(*entries(edge_list([]), 0, 8, device), edge_list([]).to(device))
    assert [part.shape for part in results] == [(0, 16), (0, 16)]


def plan_of(edges, nodes):
    return pattern.pattern_of(edges.numpy(), elimination_ranks(edges, nodes).numpy())


def test_the_fill_is_that_of_a_dense_cholesky_factor_and_small():
    edges, nodes = grid(20), 400
    made = plan_of(edges, nodes)
    matrix = np.eye(nodes) * 4.01
    matrix[edges[0], edges[1]] = matrix[edges[1], edges[0]] = -1
    columns, rows = np.linalg.cholesky(matrix[made.order][:, made.order]).T.nonzero()
    assert made.rows.tolist() == rows.tolist() and np.diff(made.starts).tolist() == np.bincount(columns).tolist()
    assert len(rows) < 0.55 * np.count_nonzero(np.linalg.cholesky(matrix))


def test_a_long_chain_has_linear_work_and_few_levels():
    made = plan_of(ring(100_000), 100_000)
    assert len(made.pairs) <= 100_000 and pattern.heights(made.starts, made.rows).max() <= 30
    assert np.median(made.rows[made.starts[:-2] + 1] - np.arange(99_999)) <= 2  # a node's parent follows it soon
    assert sorted(elimination_ranks(ring(2000) + 5, 2010).tolist()) == list(range(2010))


def test_a_graph_past_the_limit_is_refused_and_many_small_ones_are_not(monkeypatch):
    with pytest.raises(ValueError, match="connected graph of 5,000 nodes is too densely linked"):
        elimination_ranks(scattered(5000, 100_000), 5000)
    monkeypatch.setattr(pattern, "MOST_UPDATES", 100.0)
    cliques = torch.cat([GRAPHS["clique"][0] + 7 * k for k in range(20)], 1)
    assert len(plan_of(cliques, 140).pairs) == 20 * 35
    monkeypatch.setattr(pattern, "MOST_IN_BATCH", 500.0)
    with pytest.raises(ValueError, match="smaller batches"):
        Elimination(cliques, 140)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"alpha": torch.ones(4, 2)}, ValueError, r"alpha must be \[3, 2\]"),
        ({"values": torch.ones(3, 2).double()}, TypeError, "values is torch.float64"),
        ({"edge_index": ring(3) + 1}, IndexError, "outside 0 to 2"),
        ({"edge_index": ring(3) - 1}, IndexError, "outside 0 to 2"),
        ({"edge_index": ring(3).T}, ValueError, r"must be \[2, edges\]"),
        ({"ridge": 0.0}, ValueError, "ridge must be positive"),
    ],
)
def test_bad_input_is_named(change, error, words):
    inputs = dict.fromkeys(("alpha", "beta", "mu", "values"), torch.ones(3, 2)) | {"edge_index": ring(3)}
    with pytest.raises(error, match=words):
        projector(**inputs | change)
