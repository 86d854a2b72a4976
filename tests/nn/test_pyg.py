"""Stock PyG layers and other people's networks, against calling them by hand."""

import copy
from functools import partial

import pytest
import torch
from helpers import random_graph
from torch_geometric import nn as pyg

from nonlinlab import nn
from nonlinlab.linalg import Segments

SIZES = [6, 1, 9]


@pytest.fixture
def graphs():
    x, edges, batch = random_graph(SIZES, 3, torch.float32)
    return x, edges, batch, torch.rand(edges.shape[1])


def segments():
    return Segments(torch.tensor([0, *SIZES]).cumsum(0), sum(SIZES))


def root_pool(x, batch):
    return pyg.global_add_pool(x, batch) / torch.tensor(SIZES)[:, None].sqrt()


@pytest.mark.parametrize(
    ("layer", "options", "width", "weights_as"),
    [
        (pyg.GATv2Conv, {}, 4, None),
        (partial(pyg.GATv2Conv), {"heads": 3}, 12, None),
        (partial(pyg.GATv2Conv, heads=3, concat=False, edge_dim=1), {}, 4, "edge_attr"),
        (pyg.SAGEConv, {"aggr": "max"}, 4, None),
        (pyg.GCNConv, {"cached": True}, 4, "edge_weight"),
        (pyg.GraphConv, {}, 4, "edge_weight"),
        (pyg.ChebConv, {"K": 2}, 4, "edge_weight"),
        (lambda a, b: pyg.GINConv(torch.nn.Linear(a, b)), {}, 4, None),
    ],
)
def test_a_network_of_stock_layers_equals_one_written_by_hand(graphs, layer, options, width, weights_as):
    x, edges, batch, weights = graphs
    network = nn.GraphNetwork(3, 4, 2, 2, layer, residual=True, norm="layer", readout="all", **options)
    given = {weights_as: weights if weights_as == "edge_weight" else weights[:, None]} if weights_as else {}
    convs = [copy.deepcopy(layer.conv) for layer in network.layers]
    first = network.norms[0](convs[0](x, edges, **given).relu())
    second = first + network.norms[1](convs[1](first, edges, **given).relu())
    assert second.shape[1] == width
    expected = network.head(pyg.global_mean_pool(torch.cat([x, first, second], 1), batch))
    torch.testing.assert_close(network(x, edges, segments(), weights.double() if weights_as else None), expected)


def test_the_activation_after_a_stock_layer_can_be_chosen(graphs):
    x, edges, *_ = graphs
    network = nn.GraphNetwork(3, 4, 2, 1, partial(pyg.SAGEConv), per_node=True, activation="tanh")
    torch.testing.assert_close(network(x, edges), network.head(network.layers[0].conv(x, edges).tanh()))


@pytest.mark.parametrize("layer", [pyg.GATv2Conv, pyg.SAGEConv])
def test_a_stock_layer_refuses_weights_that_it_cannot_use(graphs, layer):
    with pytest.raises(ValueError, match=f"{layer.__name__} does not use edge_weight"):
        nn.GraphNetwork(3, 4, 2, 2, layer)(*graphs)


@pytest.mark.parametrize("adjacency", ["raw", "normalised"])
def test_a_stock_layer_refuses_an_adjacency(adjacency):
    with pytest.raises(ValueError, match=f"GCNConv .* ignore adjacency={adjacency}"):
        nn.GraphNetwork(3, 4, 2, 2, pyg.GCNConv, adjacency=adjacency)


def test_a_preferred_adjacency_goes_only_to_layers_that_take_one():
    make = partial(nn.GraphNetwork, 3, 4, 2, 2, adjacency="prefer_normalised")
    assert [make(layer).adjacency for layer in (nn.GINConv, pyg.SAGEConv)] == ["normalised", None]


def test_an_unknown_option_reaches_the_stock_layer_and_is_refused():
    with pytest.raises(TypeError, match="haeds"):
        nn.GraphNetwork(3, 4, 2, 2, pyg.GATv2Conv, haeds=2)


@pytest.mark.parametrize("model", [pyg.GCN, pyg.GAT, pyg.GraphSAGE, pyg.GIN])
def test_pygs_networks_are_pooled_for_graphs_and_not_for_nodes(graphs, model):
    x, edges, batch, _ = graphs
    network = model(3, 4, 2, 2, norm="graph_norm")
    rows = network(x, edges, batch=batch)
    torch.testing.assert_close(nn.AnyGraphNetwork(network, True)(x, edges, segments()), rows)
    torch.testing.assert_close(nn.AnyGraphNetwork(network, False)(x, edges, segments()), root_pool(rows, batch))
    torch.testing.assert_close(
        nn.AnyGraphNetwork(network, False, "max")(x, edges, batch), pyg.global_max_pool(rows, batch)
    )
    torch.testing.assert_close(nn.AnyGraphNetwork(network, False, "sum")(x, edges), network(x, edges).sum(0)[None])


def test_weights_reach_pygs_networks_that_use_them_and_the_others_refuse(graphs):
    x, edges, _, weights = graphs
    gcn, gat = pyg.GCN(3, 4, 2), pyg.GAT(3, 4, 2, edge_dim=1)
    torch.testing.assert_close(nn.AnyGraphNetwork(gcn, True)(*graphs), gcn(x, edges, weights))
    torch.testing.assert_close(nn.AnyGraphNetwork(gat, True)(*graphs), gat(x, edges, edge_attr=weights[:, None]))
    for model in (pyg.GAT, pyg.GraphSAGE, pyg.GIN):
        network = nn.AnyGraphNetwork(model(3, 4, 2), True)
        with pytest.raises(ValueError, match="does not use edge_weight"):
            network(*graphs)
        with pytest.raises(ValueError, match="does not use edge_attr"):
            network(x, edges, edge_attr=weights[:, None])


class Users(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = pyg.GraphConv(3, 2)

    def pooled(self, x, edges, batch, weights=None):
        assert isinstance(batch, torch.Tensor)
        return pyg.global_mean_pool(self.conv(x, edges, weights), batch)


class Plain(Users):
    def forward(self, features, edges, batch):
        return self.pooled(features, edges, batch)


class Full(Users):
    def forward(self, x, edge_index, batch=None, edge_weight=None):
        return self.pooled(x, edge_index, batch, edge_weight)


class Keywords(Users):
    def forward(self, x, **kwargs):
        return self.pooled(x, kwargs["edge_index"], kwargs["batch"], kwargs["edge_weight"])


class Careless(Users):
    def forward(self, x, edge_index, batch, **kwargs):
        return self.pooled(x, edge_index, batch)


class FromData(Users):
    def forward(self, data):
        assert data.num_graphs == data.batch.max() + 1
        return self.pooled(data.x, data.edge_index, data.batch, data.edge_weight)


class CarelessFromData(Users):
    def forward(self, batch):
        return self.pooled(batch.x, batch.edge_index, batch.batch)


@pytest.mark.parametrize("model", [Plain, Full, Keywords, Careless, FromData, CarelessFromData])
def test_a_users_network_gets_what_it_asks_for_and_drops_no_weights(graphs, model):
    (x, edges, batch, _), network = graphs, nn.AnyGraphNetwork(model(), False)
    for membership, vector in ((batch, batch), (segments(), batch), (None, 0 * batch)):
        torch.testing.assert_close(network(x, edges, membership), network.network.pooled(x, edges, vector))
    for _ in range(2):
        if model in (Full, Keywords, FromData):
            torch.testing.assert_close(network(*graphs), network.network.pooled(*graphs))
        else:
            with pytest.raises(ValueError, match=f"{model.__name__} .* edge_weight, which would be dropped"):
                network(*graphs)


class Several(torch.nn.Module):
    def forward(self, x, edge_index, batch: Segments | None, charge=None):
        return {"nodes": x, "scalars": x[:, 0] * charge, "graphs": batch.sizes}


def test_named_inputs_segments_and_a_dict_of_outputs(graphs):
    (x, edges, batch, _), network = graphs, nn.AnyGraphNetwork(Several(), False)
    pooled = root_pool(x, batch)
    expected = {"nodes": pooled, "scalars": 2 * pooled[:, 0], "graphs": torch.tensor(SIZES)}
    torch.testing.assert_close(network(x, edges, segments(), charge=torch.tensor(2.0)), expected)
    with pytest.raises(ValueError, match="Several does not use spin"):
        network(x, edges, segments(), spin=torch.tensor(2.0))


def test_a_pooled_output_is_refused_for_nodes(graphs):
    with pytest.raises(ValueError, match=r"Full's output must have a row for each of the 16 nodes, but is \[3, 2\]"):
        nn.AnyGraphNetwork(Full(), True)(*graphs)


def test_a_ranks_empty_share_of_a_batch_gives_no_rows():
    empty = torch.zeros(0, 3), torch.zeros(2, 0, dtype=torch.long), Segments(torch.tensor([0]), 0)
    networks = [nn.AnyGraphNetwork(network, False) for network in (pyg.GCN(3, 4, 2, 2), Plain(), CarelessFromData())]
    for network in (*networks, nn.GraphNetwork(3, 4, 2, 2, pyg.GATv2Conv, norm="batch")):
        assert network(*empty).shape == (0, 2)
