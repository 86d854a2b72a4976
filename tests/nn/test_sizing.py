"""Matched budgets, against a search over every width."""

from functools import partial

import pytest
import torch

from nonlinlab import nn
from nonlinlab.nn.sizing import count_parameters, width_for


def numbers_in(module):
    return sum(torch.view_as_real(p).numel() if p.is_complex() else p.numel() for p in module.parameters())


def test_a_complex_parameter_counts_twice():
    assert count_parameters(torch.nn.Linear(3, 2, dtype=torch.complex64)) == 2 * (6 + 2)


def test_width_for_finds_the_nearest_count_for_every_budget():
    def count_at(width):
        return 3 * width**2 + 5 * width

    for budget in range(1, 3000):
        nearest = min(abs(count_at(width) - budget) for width in range(1, 40))
        assert abs(count_at(width_for(budget, count_at)) - budget) == nearest


@pytest.mark.parametrize("layer", [nn.DiagonalizeConv, nn.SpectralConv, nn.GCNConv, nn.GINConv, nn.LinearConv])
def test_graph_models_meet_one_budget(layer):
    make = partial(nn.GraphNetwork, 7, out_channels=2, num_layers=3, layer=layer, readout="all", head="mlp")
    width = width_for(20_000, lambda width: count_parameters(make(width)))
    errors = [abs(numbers_in(make(width + step)) - 20_000) for step in (0, -1, 1)]
    assert errors[0] == min(errors) and errors[0] < 0.025 * 20_000


@pytest.mark.parametrize("invariant_output", [False, True])
@pytest.mark.parametrize("field", ["complex", "real"])
@pytest.mark.parametrize(("layers", "dimension"), [(1, 2), (3, 8), (4, 64)])
def test_no_other_width_brings_the_mlp_nearer_to_its_equivariant_peer(layers, dimension, field, invariant_output):
    options = {"out_channels": 3, "num_layers": layers, "field": field, "invariant_output": invariant_output}
    budget = numbers_in(nn.EquivariantMLP(2, 32, **options))
    matched = nn.MLP(2, 32, dimension=dimension, **options)
    width = matched.output.in_features
    others = [nn.MLP(2, width + step, dimension=dimension, match_parameters=False, **options) for step in (-1, 1)]
    narrower, wider = map(numbers_in, others)
    assert narrower < budget < wider
    assert abs(numbers_in(matched) - budget) <= min(budget - narrower, wider - budget)
