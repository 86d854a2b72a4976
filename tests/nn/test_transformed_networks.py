"""Whole networks under torch.compile and torch.func."""

import copy

import pytest
import torch
from helpers import random_graph

from nonlinlab import nn
from nonlinlab.linalg import Segments


def network(layer, **options):
    return nn.GraphNetwork(3, 4, 2, 2, layer, residual=True, readout="all", **options).double()


def value_and_gradients(model, *inputs):
    output = model(*inputs)
    return output, torch.autograd.grad(output.sin().sum(), list(model.parameters()))


@pytest.mark.parametrize(
    ("layer", "options", "membership"),
    [
        (nn.DiagonalizeConv, {"normalisation": "graph", "norm": "batch"}, "vector"),
        (nn.SpectralConv, {"pooling": "root"}, "segments"),
        (nn.GCNConv, {"pooling": "max"}, "none"),
        (nn.GINConv, {}, "segments"),
        (nn.GINEConv, {"encoding": "random_walk", "virtual_node": True, "embed": True}, "segments"),
        (nn.ProjectorConv, {"embed": True}, "segments"),
        (nn.LinearConv, {"per_node": True, "diffusion": True}, "none"),
    ],
)
def test_a_network_compiles_into_one_graph_for_batches_of_any_size(layer, options, membership):
    torch.compiler.reset()
    model = network(layer, **options)
    compiled = torch.compile(copy.deepcopy(model), fullgraph=True, backend="aot_eager", dynamic=True)
    for sizes, stance in (([7, 1, 9, 2, 3, 5], "default"), ([5, 12, 1, 6, 4], "fail_on_recompile")):
        x, edges, vector = random_graph(sizes, 3)
        segments = Segments(torch.tensor([0, *sizes]).cumsum(0), len(x))
        inputs = x, edges, {"vector": vector, "segments": segments, "none": None}[membership]
        with torch.compiler.set_stance(stance):
            actual = value_and_gradients(compiled, *inputs)
        torch.testing.assert_close(actual, value_and_gradients(model, *inputs))


@pytest.mark.parametrize("layer", [nn.DiagonalizeConv, nn.SpectralConv, nn.ProjectorConv])
def test_an_ensembles_gradients_by_vmap_equal_each_members(layer):
    members, inputs = [network(layer).eval() for _ in range(2)], random_graph([7, 1, 9], 3)
    stacked, _ = torch.func.stack_module_state(members)
    gradient = torch.func.grad(lambda weights: torch.func.functional_call(members[0], weights, inputs).sin().sum())
    mapped = torch.vmap(gradient)(stacked).values()
    for k, member in enumerate(members):
        torch.testing.assert_close([part[k] for part in mapped], value_and_gradients(member, *inputs)[1])
