"""Each layer against its formula, and sections VI to IX of the DiagonalizeGNN paper."""

import pytest
import torch
from helpers import random_graph

from nonlinlab import nn
from nonlinlab.nn.graph.normalisation import normalise


def dense(edge_index, size):
    return torch.zeros(size, size, dtype=torch.float64).index_put(
        (edge_index[1], edge_index[0]), torch.ones((), dtype=torch.float64)
    )


@pytest.mark.parametrize("normalisation", ["row", "graph", "none"])
def test_diagonalize_conv_follows_sections_v_and_xiv(normalisation):
    x, edges, _ = random_graph([12], 5)
    layer = nn.DiagonalizeConv(5, 4, normalisation=normalisation, regularisation=0.1).double()
    for bias in (layer.b1, layer.b2):
        torch.nn.init.normal_(bias)
    norm = {
        "row": lambda z: z / (z.norm(dim=1, keepdim=True) + 1e-6),
        "graph": lambda z: z / (z.norm() + 1e-6),
        "none": lambda z: z,
    }[normalisation]
    ax = dense(edges, 12) @ x
    u, s, _ = torch.linalg.svd(norm(norm(ax @ layer.w.weight.T + layer.b1) - ax @ layer.v.weight.T + layer.b2), False)
    y = layer(x, edges)
    torch.testing.assert_close(y, u * s * (y * u).sum(0).sign())
    penalty = 0.1 * (layer.w.weight.norm() + layer.v.weight.norm() + layer.b1.norm() + layer.b2.norm())
    torch.testing.assert_close(layer.penalty(), penalty)
    layer.regularise = "output"
    torch.testing.assert_close(layer(x, edges), y + penalty)
    assert layer.penalty() == 0


@pytest.mark.parametrize("svd", ["stable", "none"])
def test_spectral_conv_follows_its_formula_in_value_and_gradient(svd):
    sizes = [12, 1, 3]
    (x, edges, batch), layer = random_graph(sizes, 5), nn.SpectralConv(5, 4, svd=svd).double()
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    z = x @ layer.own.weight.T + dense(edges, 16) @ x @ layer.neighbours.weight.T + layer.own.bias
    mapped = list((z / (z.norm(dim=1, keepdim=True) + 1e-6)).split(sizes))
    if svd == "stable":
        a, b, c = layer.map.slope, layer.map.gain, layer.map.log_shift.exp()
        for g, m in enumerate(mapped):
            u, s, qt = torch.linalg.svd(m, full_matrices=False)
            mapped[g] = u @ torch.diag(s * (a + b * c / (s**2 / len(m) + c))) @ qt
    outputs = layer(x, edges, batch), torch.cat(mapped) * (x @ layer.factor.weight.T + layer.factor.bias)
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(y.sin().sum(), list(layer.parameters())) for y in outputs))


@pytest.mark.parametrize("over", ["row", "graph"])
def test_normalisation_passes_gradcheck(over):
    x, _, batch = random_graph([3, 1, 4], 5)
    assert torch.autograd.gradcheck(lambda m: normalise(m, batch, over, 0.1), x.requires_grad_())


@pytest.mark.parametrize("normalisation", ["row", "graph"])
def test_a_graph_with_no_edges_has_small_gradients(normalisation):
    layer = nn.DiagonalizeConv(3, 4, normalisation=normalisation, regularisation=0.1)
    (layer(torch.ones(5, 3), torch.zeros(2, 0, dtype=torch.long)).sum() + layer.penalty()).backward()
    assert all(p.grad.abs().max() < 1 for p in layer.parameters())


def test_gcn_and_gin_equal_pygs():
    from torch_geometric import nn as pyg

    x, edges, _ = random_graph([15], 6, torch.float32)
    edges = edges[:, edges[0] != edges[1]]
    weights = torch.rand(edges.shape[1])
    ours, theirs = nn.GCNConv(6, 4), pyg.GCNConv(6, 4)
    theirs.lin.weight = ours.linear.weight
    torch.testing.assert_close(ours(x, edges, edge_weight=weights), theirs(x, edges, weights).relu())
    ours, theirs = nn.GINConv(6, 4), pyg.GINConv(torch.nn.Identity())
    torch.testing.assert_close(ours(x, edges), ours.rest(ours.first(theirs(x, edges))))


def test_normalising_adds_to_a_self_loop():
    layer = nn.LinearConv(2, 2, adjacency="normalised")
    torch.nn.init.eye_(layer.linear.weight)
    a = layer(torch.eye(2), torch.tensor([[0, 0, 1], [0, 1, 0]]))
    torch.testing.assert_close(a, torch.tensor([[2 / 3, 6**-0.5], [6**-0.5, 1 / 2]]))


def test_the_linear_layer_is_additive_and_homogeneous():
    (x, edges, _), layer = random_graph([10], 4), nn.LinearConv(4, 3).double()
    y = torch.randn_like(x)
    torch.testing.assert_close(layer(x - 2 * y, edges), layer(x, edges) - 2 * layer(y, edges))


@pytest.mark.parametrize("svd", ["none", "stable"])
def test_only_the_svd_breaks_additivity_and_it_is_homogeneous_for_positive_factors(svd):
    (x, edges, _), layer = random_graph([10], 4), nn.DiagonalizeConv(4, 3, bias=False, normalisation="none", svd=svd)
    y, f = torch.randn_like(x), lambda features: layer.double()(features, edges)
    torch.testing.assert_close(f(3.7 * x), 3.7 * f(x))
    assert torch.allclose(f(x + y), f(x) + f(y)) == (svd == "none")
    assert torch.allclose(f(-x), -f(x)) == (svd == "none")


def test_singular_values_and_vectors_are_not_additive():
    conv, loops = nn.DiagonalizeConv(3, 3, bias=False, normalisation="none").double(), torch.arange(6).expand(2, 6)
    a, b = torch.randn(2, 6, 3, dtype=torch.float64)
    outputs = [conv(x, loops) for x in (a, b, a + b)]
    (sa, sb, sc), (ua, ub, _) = [y.norm(dim=0) for y in outputs], [y / y.norm(dim=0) for y in outputs]
    assert (sc - sa - sb).norm() > 0.1 * sc.norm()
    assert ((ua + ub).T @ (ua + ub) - torch.eye(3)).norm() > 0.1


def test_weights_as_the_third_argument_give_what_pyg_gives():
    from torch_geometric.nn import GCNConv as Theirs

    x, edges = torch.randn(4, 3), torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
    ours, theirs, weights = nn.GCNConv(3, 2, activation="identity"), Theirs(3, 2), torch.tensor([2.0, 2, 5, 5])
    theirs.lin.weight.data = ours.linear.weight.data
    torch.testing.assert_close(ours(x, edges, weights), theirs(x, edges, weights))
    for whole_numbers in (weights.long(), torch.arange(7)):
        with pytest.raises(ValueError, match="edge_weight="):
            ours(x, edges, whole_numbers)


@pytest.mark.parametrize("layer", [nn.GINConv, nn.GCNConv])
def test_a_network_leaves_a_layer_its_own_adjacency(layer):
    x, edges, _ = random_graph([9], 3, torch.float32)
    network = nn.GraphNetwork(3, 4, 2, 1, layer, per_node=True)
    torch.testing.assert_close(network(x, edges), network.head(network.layers[0](x, edges)))
