"""The smoothing of nodes' predictions, against PyG's personalised PageRank."""

import pytest
import torch
from helpers import DEVICES, random_graph
from torch_geometric.nn import APPNP

from nonlinlab import nn
from nonlinlab.nn.graph.diffusion import Diffusion
from nonlinlab.nn.graph.layer import adjacency_matrix


@pytest.mark.parametrize("device", DEVICES)
def test_it_is_the_limit_of_appnp_with_a_restart_for_each_channel(device):
    y, weights = torch.randn(7, 2).double(), torch.rand(5).double().repeat(2)
    edges = torch.tensor([[0, 1, 2, 2, 4], [1, 2, 0, 3, 5]])  # node 6 is isolated
    edges, diffusion = torch.cat([edges, edges.flip(0)], 1), Diffusion(2).double()
    diffusion.growth.data[1] = 0.3
    masses = 0.1 * (10 * diffusion.growth.detach()).exp() + 1e-3
    expected = torch.stack([APPNP(400, m / (1 + m))(y, edges, weights)[:, k] for k, m in enumerate(masses)], 1)
    links = adjacency_matrix(edges.to(device), weights.to(device), 7, "raw").links
    torch.testing.assert_close(diffusion.to(device)(y.to(device), links).cpu(), expected)


@pytest.mark.parametrize(
    ("layer", "options", "diffuses"),
    [
        (nn.ProjectorConv, {"per_node": True}, True),
        (nn.ProjectorConv, {"per_node": True, "diffusion": False}, False),
        (nn.ProjectorConv, {"per_node": True, "svd": "none"}, False),
        (nn.ProjectorConv, {}, False),
        (nn.GCNConv, {"per_node": True}, False),
        (nn.GCNConv, {"per_node": True, "diffusion": True}, True),
    ],
)
def test_it_follows_the_projector_on_nodes_unless_it_is_set(layer, options, diffuses):
    network, (x, edges, _) = nn.GraphNetwork(3, 4, 2, 1, layer, **options).double(), random_graph([9], 3)
    network(x, edges, **network.node_inputs(edges, 9, None)).square().sum().backward()
    assert sum(bool(p.grad.all()) for name, p in network.named_parameters() if "diffusion" in name) == diffuses
