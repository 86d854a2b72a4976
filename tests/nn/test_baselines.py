"""GINE, the random-walk encoding and the virtual node, against PyG and dense matrices."""

import pytest
import torch
import torch_geometric as pyg
from helpers import DEVICES, random_graph
from hypothesis import given
from hypothesis import strategies as st

from nonlinlab import nn
from nonlinlab.linalg import SparseMatrix, return_probabilities
from nonlinlab.linalg.cpu import threads, walks
from nonlinlab.linalg.messages import rectified_messages


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("learned_edges", [False, True], ids=["fused", "plain"])
def test_gine_equals_pygs_with_its_gradients(device, learned_edges):
    x, edges, _ = (part.to(device) for part in random_graph([9, 1, 14], 5))
    features = torch.randn(edges.shape[1], 3).double().relu().to(device).requires_grad_(learned_edges)
    ours = nn.GINEConv(5, 4, edge_channels=3).double().to(device)
    theirs = pyg.nn.GINEConv(torch.nn.Identity())
    outputs = (
        ours(x.requires_grad_(), edges, edge_attr=features),
        ours.mlp(theirs(x, edges, features @ ours.edge_embedding)),
    )
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(y.sin().sum(), [x, *ours.parameters()]) for y in outputs))


def test_weighted_messages_pass_gradcheck_and_keep_a_nan():
    x, (sources, targets), _ = random_graph([6], 3)
    a, features = SparseMatrix(targets, sources, torch.randn(len(sources)).double(), 6), torch.randn(len(sources), 2)
    embedding = torch.randn(2, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x, e: rectified_messages(a, x, features, e), (x.requires_grad_(), embedding))
    spoilt = x.detach().index_fill(0, sources[:1], torch.nan)
    assert rectified_messages(a, spoilt, features, embedding)[targets[0]].isnan().all()


@pytest.mark.parametrize("adjacency", ["raw", "normalised"])
def test_gine_without_edge_features_is_gine_with_zeros(adjacency):
    x, edges, _ = random_graph([9], 5)
    full, bare = (nn.GINEConv(5, 4, channels, adjacency).double() for channels in (2, 0))
    bare.mlp = full.mlp
    torch.testing.assert_close(full(x, edges, edge_attr=torch.zeros(edges.shape[1], 2)), bare(x, edges))


def test_edge_features_are_neither_dropped_nor_made_up():
    x, edges, _ = random_graph([9], 5, torch.float32)
    features = torch.randn(edges.shape[1], 2)
    with pytest.raises(ValueError, match="takes no edge_attr"):
        nn.GraphNetwork(5, 4, 2, 2, nn.GCNConv, edge_channels=2)(x, edges, edge_attr=features)
    with pytest.raises(ValueError, match=r"needs edge_attr of \[\d+, 2\], but got none"):
        nn.GraphNetwork(5, 4, 2, 2, nn.GINEConv, edge_channels=2)(x, edges)
    attention = nn.GraphNetwork(5, 4, 2, 2, pyg.nn.GATv2Conv, edge_channels=2, heads=2, embed=True, residual=True)
    assert not torch.allclose(attention(x, edges, edge_attr=features), attention(x, edges, edge_attr=-features))


@given(seed=st.integers(0, 999), nodes=st.integers(1, 90), edges=st.integers(0, 200), steps=st.integers(1, 9))
def test_return_probabilities_are_the_diagonals_of_dense_powers(seed, nodes, edges, steps):
    generator = torch.Generator().manual_seed(seed)
    edge_index = torch.randint(nodes, (2, edges), generator=generator)  # directed, with loops and parallel edges
    weights = torch.randn(edges, generator=generator, dtype=torch.float64)
    a = torch.zeros(nodes, nodes, dtype=torch.float64).index_put(tuple(edge_index), weights.abs(), accumulate=True)
    p = (a / a.sum(1, keepdim=True)).nan_to_num(0)
    expected = torch.stack([p.matrix_power(k + 1).diagonal() for k in range(steps)], 1)
    torch.testing.assert_close(return_probabilities(edge_index, nodes, steps, weights), expected.float())


def test_the_encoding_is_pygs_and_refuses_too_much_work(monkeypatch):
    x, edges, _ = random_graph([20, 9], 1)
    theirs = pyg.transforms.AddRandomWalkPE(6)(pyg.data.Data(x=x, edge_index=edges)).random_walk_pe
    torch.testing.assert_close(return_probabilities(edges, len(x), 6), theirs)
    monkeypatch.setattr(walks, "MOST_VISITS", 100)
    with pytest.raises(ValueError, match="fewer walk_steps"):
        return_probabilities(edges, len(x), 6)


@pytest.mark.parametrize("layer", [nn.GINConv, nn.GCNConv, nn.GINEConv])
def test_only_the_encoding_tells_a_hexagon_from_two_triangles(layer):
    following = torch.tensor([1, 2, 3, 4, 5, 0, 7, 8, 6, 10, 11, 9])
    edges = pyg.utils.to_undirected(torch.stack([torch.arange(12), following]))
    for encoding in ("none", "random_walk"):
        first, second = nn.GraphNetwork(1, 16, 1, 2, layer, encoding=encoding)(
            torch.ones(12, 1), edges, torch.arange(12) // 6
        )
        assert torch.allclose(first, second) == (encoding == "none")


def test_a_ring_that_training_never_saw_is_encoded_within_bounds():
    encoding, nodes = nn.GraphNetwork(1, 4, 1, 1, nn.GINConv, encoding="random_walk").encoding, torch.arange(6)
    hexagon, triangles = (torch.stack([nodes, ring]) for ring in (nodes.roll(1), torch.tensor([1, 2, 0, 4, 5, 3])))
    for _ in range(200):
        encoding(torch.zeros(6, 1), encoding.walks(hexagon, 6, None))
    assert 0.1 < encoding.eval()(torch.zeros(6, 1), encoding.walks(triangles, 6, None)).abs().max() < 0.5


def test_input_dropout_hides_features_in_training_only():
    network, edges = nn.GraphNetwork(50, 8, 1, 1, nn.LinearConv, input_dropout=0.8), torch.arange(40).repeat(2, 1)
    x = torch.ones(40, 50, requires_grad=True)
    hidden = [(torch.autograd.grad(network.train(mode)(x, edges), x)[0] == 0).float().mean() for mode in (True, False)]
    assert hidden == [pytest.approx(0.8, abs=0.04), 0]


@pytest.mark.parametrize("virtual_node", [False, True])
def test_only_a_virtual_node_carries_news_between_components(virtual_node):
    network = nn.GraphNetwork(2, 16, 1, 2, nn.GINEConv, per_node=True, virtual_node=virtual_node)
    x = torch.randn(6, 2, requires_grad=True)
    network(x, torch.tensor([[0, 1], [1, 0]]), torch.tensor([0, 0, 0, 0, 1, 1]))[0].backward()
    assert x.grad.any(1).tolist() == [True, True, virtual_node, virtual_node, False, False]


@pytest.mark.parametrize("layer", [nn.GINEConv, nn.ProjectorConv])
def test_two_threads_give_the_same_messages_and_gradients(layer, monkeypatch):
    layer, edges, features = layer(9, 7, edge_channels=2), torch.randint(31, (2, 90)), torch.randn(90, 2).relu()
    x = torch.randn(31, 9, requires_grad=True)

    def with_gradients():
        y = layer(x, edges, edge_attr=features)
        return y, *torch.autograd.grad(y.sin().sum(), [x, *layer.parameters()])

    alone = with_gradients()
    monkeypatch.setattr(threads, "thread_count", lambda work: 2)
    torch.testing.assert_close(with_gradients(), alone)
    with pytest.raises(IndexError, match="outside"):
        layer(x, edges + 1, edge_attr=features)
