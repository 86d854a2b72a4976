"""The projector layer against its equations in dense matrices, and what it can tell apart."""

import copy

import pytest
import torch
from helpers import DEVICES

from nonlinlab import nn
from nonlinlab.linalg import SparseMatrix, elimination
from nonlinlab.nn.diagnostics import listening
from nonlinlab.stability.layers import observing

# A triangle listed both ways, an arc, parallel arcs, a self-loop, an edge of weight 0, and the isolated node 6.
EDGES = torch.tensor([[0, 1, 1, 2, 2, 0, 3, 4, 4, 5, 5], [1, 0, 2, 1, 0, 2, 2, 3, 3, 5, 4]])
WEIGHTS = torch.tensor([1, 1, 2, 2, 0.5, 3, -1, 1, 4, 2, 0], dtype=torch.float64)


def by_the_equations(layer, x, features):
    own, n, k = layer.projector, len(x), layer.projector.of_edges.shape[1]
    a, b, mu, v = (x @ own.of_nodes + own.bias).chunk(4, 1)
    links = sorted({tuple(sorted(edge)) for edge in EDGES.T.tolist()})
    link_of = [links.index(tuple(sorted(edge))) for edge in EDGES.T.tolist()]
    unit, sign, rows = torch.eye(n).double(), torch.tensor([-1] * (k - k // 2) + [1] * (k // 2)), []
    for link, (i, j) in enumerate(links):
        weights = WEIGHTS.abs() * (torch.tensor(link_of) == link)
        t = 1 + weights @ features @ own.of_edges / weights.sum().clamp_min(1e-9)
        row = (t + a[i] + b[j])[:, None] * unit[i] + (sign * (t + a[j] + b[i]))[:, None] * unit[j]
        rows.append(row * (weights.sum() / 2).sqrt())
    mass = mu.T**2 + 1e-3
    m = torch.cat([torch.stack(rows, 1), mass.sqrt().diag_embed()], 1)
    g, (i, j) = torch.linalg.inv(m.mT @ m), torch.tensor(links).T
    leverages = torch.linalg.qr(m).Q.square().sum(2)
    of_links = torch.cat([leverages[:, :-n], g[:, i, j] / (g[:, i, i] * g[:, j, j]).sqrt()]).T
    of_nodes = torch.cat([leverages[:, -n:], (g @ (mass * v.T)[..., None])[..., 0]]).T
    of_links, of_nodes = (torch.nn.functional.batch_norm(p, None, None, training=True) for p in (of_links, of_nodes))
    gates = layer.gate + layer.to_gates(of_links)[link_of] + features @ layer.edge_embedding
    z = x + layer.to_nodes(of_nodes) + unit[EDGES[1]].T @ (WEIGHTS[:, None] * gates * x[EDGES[0]])
    left, right = layer.factors(torch.nn.functional.layer_norm(z, z.shape[1:])).chunk(2, 1)
    return layer.out(left * layer.activation(right))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("path", ["fused", "learned edges", "torch"])
def test_it_follows_its_equations_in_value_and_gradient(path, device, monkeypatch):
    if path == "torch":
        monkeypatch.setattr(elimination, "choose_backend", lambda x: "torch")
    layer = nn.ProjectorConv(
        5,
        4,
        edge_channels=2,
        projectors=16 if path == "fused" else 3,
        activation="silu" if path == "torch" else "identity",
    ).double()
    x = torch.randn(7, 5, dtype=torch.float64, requires_grad=True)
    features = torch.randn(11, 2).double().relu().requires_grad_(path != "fused")

    def with_gradients(y):
        return y, torch.autograd.grad(y.sin().sum(), [x, *layer.parameters(), *[features] * features.requires_grad])

    expected = with_gradients(by_the_equations(layer, x, features))
    x_there, edges, weights, there = (part.to(device) for part in (x, EDGES, WEIGHTS, features))
    actual = with_gradients(layer.to(device)(x_there, edges, edge_weight=weights, edge_attr=there))
    torch.testing.assert_close(actual, expected, rtol=1e-6, atol=1e-6, check_device=False)


def test_learned_edge_weights_pass_gradcheck():
    layer, x = nn.ProjectorConv(3, 2).double().eval(), torch.randn(7, 3).double()
    assert torch.autograd.gradcheck(lambda w: layer(x, EDGES, edge_weight=w), (WEIGHTS + 0.1).requires_grad_())


def test_the_ablation_is_the_layer_with_its_projector_silenced():
    full, bare = (nn.ProjectorConv(5, 4, svd=svd).double() for svd in ("projector", "none"))
    assert not bare.load_state_dict(full.state_dict(), strict=False).missing_keys
    x = torch.randn(7, 5).double()
    assert not torch.allclose(full(x, EDGES), bare(x, EDGES))
    full.to_gates.weight.data.zero_(), full.to_nodes.weight.data.zero_()
    torch.testing.assert_close(full(x, EDGES), bare(x, EDGES))


def skip_links(skip, nodes=41):
    node = torch.arange(nodes)
    edges = torch.stack([node.repeat(2), torch.cat([node + 1, node + skip]) % nodes])
    return torch.cat([edges, edges.flip(0)], 1)


@pytest.mark.parametrize(("svd", "classes"), [("projector", 10), ("none", 1)])
def test_untrained_it_tells_apart_regular_graphs_that_its_ablation_cannot(svd, classes):
    network = nn.GraphNetwork(1, 16, 4, 2, nn.ProjectorConv, embed=True, svd=svd).double().eval()
    x = torch.ones(41, 1).double()
    outputs = torch.cat([network(x, skip_links(skip)) for skip in (2, 3, 4, 5, 6, 9, 11, 12, 13, 16)])
    assert (torch.cdist(outputs, outputs, p=1) < 1e-11).sum() == 100 // classes
    torch.testing.assert_close(network(x, torch.randperm(41)[skip_links(2)]), outputs[:1], rtol=0, atol=1e-12)


def test_it_reports_leverages_that_add_up_to_the_nodes_and_their_metrics():
    layer, x = nn.ProjectorConv(5, 4).double().requires_grad_(False), torch.randn(7, 5).double()
    with listening(layer) as reports, observing(layer) as seen:
        layer(x, EDGES)
    (leverages,) = reports
    torch.testing.assert_close(leverages.of_links.sum(0) + leverages.of_nodes.sum(0), x.new_full([8], 7))
    torch.testing.assert_close(leverages.inflation[6], x.new_ones(8))
    assert seen.metrics()["stability/edge_share"] == pytest.approx(float(leverages.of_links.sum()) / 56)
    assert seen.metrics()["stability/max_inflation"] == float(leverages.inflation.max()) > 1


def test_the_order_is_found_once_for_all_layers_or_not_at_all(monkeypatch):
    network, x = nn.GraphNetwork(3, 4, 2, 3, nn.ProjectorConv).eval(), torch.randn(7, 3)
    given, calls, ranks_of = network.node_inputs(EDGES, 7, None), [], elimination.pattern.ranks_of
    monkeypatch.setattr(elimination.pattern, "ranks_of", lambda *graph: calls.append(1) or ranks_of(*graph))
    torch.testing.assert_close(network(x, EDGES), network(x, EDGES, **given))
    assert len(calls) == 1


@pytest.mark.parametrize(("svd", "shape"), [("projector", (5, 3)), ("none", (5, 3)), ("none", (7, 9))])
def test_features_that_do_not_fit_the_matrix_reach_no_kernel(svd, shape):
    with pytest.raises(ValueError, match=r"x (must be \[7, 3\]|has 5 rows)"):
        nn.ProjectorConv(3, 4, svd=svd)(torch.ones(shape), SparseMatrix(*EDGES, WEIGHTS, 7))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_it_takes_narrow_types_and_a_graph_without_edges(dtype):
    layer, x = nn.ProjectorConv(5, 4).eval(), torch.randn(7, 5)
    for edges in (EDGES, EDGES[:, :0]):
        expected = copy.deepcopy(layer).double()(x.double(), edges).to(dtype)
        tolerance = 8 * torch.finfo(dtype).eps
        torch.testing.assert_close(copy.deepcopy(layer).to(dtype)(x.to(dtype), edges), expected, rtol=0, atol=tolerance)
