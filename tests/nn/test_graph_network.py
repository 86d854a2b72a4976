"""One contract for every graph model."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import DEVICES, GRAPH_MODELS, random_graph

from nonlinlab.config import Composer, validate
from nonlinlab.data import Spec, read_graphs
from nonlinlab.data.batch import outputs_of
from nonlinlab.inference.assembly import build_model
from nonlinlab.nn.graph.normalisation import BatchNorm
from nonlinlab.nn.wrappers import Scaled, Standardisation
from nonlinlab.stability.symmetry import _renumber

SPEC = Spec("graphs", "classes", in_channels=5, out_channels=3)
VARIANTS = [f"model={name}" for name in GRAPH_MODELS] + [
    "model.sign=smooth model.pooling=max model.norm=layer",
    "model.normalisation=graph model.adjacency=normalised model.pooling=mean model.readout=last model.head=linear",
    "model=gcn model.encoding=random_walk model.virtual_node=true model.embed=true",
]


def build(overrides, spec=SPEC):
    return build_model(validate(Composer().compose(overrides.split())).model, spec)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("overrides", VARIANTS)
def test_prediction_ignores_node_order_and_the_other_graphs(overrides, device):
    model = build(overrides).double().eval().to(device)
    x, edges, batch = (part.to(device) for part in random_graph([7, 1, 45, 12], 5))
    whole, order = model(x, edges, batch), torch.randperm(len(x))
    torch.testing.assert_close(
        model(x[order], order.argsort().to(device)[edges], batch[order]), whole, rtol=1e-7, atol=1e-9
    )
    torch.testing.assert_close(model(x[:7], edges[:, edges[0] < 7]), whole[:1], rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("overrides", VARIANTS)
def test_every_parameter_gets_a_finite_gradient_under_mixed_precision(overrides, device):
    model = build(overrides).to(device)
    with torch.autocast(device, torch.bfloat16):
        output = model(*(part.to(device) for part in random_graph([7, 1, 20], 5, torch.float32)))
    output.square().sum().backward()
    assert all(p.grad.isfinite().all() for p in model.parameters())


@pytest.mark.parametrize("name", ["NCI1", "PROTEINS", "IMDB-BINARY"])
def test_float32_predictions_on_real_graphs_survive_renumbering_and_rebatching(shared, name):
    data = read_graphs(shared / "tu" / name)
    indices = np.arange(len(data))
    spec = data.describe(indices)
    model, collate = build("model=diag_gnn", spec).eval(), data.encode(spec)
    with torch.no_grad():
        plain = torch.cat([outputs_of(model, collate(part))["y"] for part in np.array_split(indices, 3)])
        renumbered = (_renumber(collate(part), None, torch.Generator())[0] for part in np.array_split(indices, 40))
        moved = torch.cat([outputs_of(model, batch)["y"] for batch in renumbered])
    assert ((plain - moved).norm(dim=1) < 1e-3 * plain.norm(dim=1)).double().mean() >= 0.999


def test_whole_numbers_are_features_unless_the_network_embeds_them():
    scaling = {"inputs": {"x": Standardisation([0.0], [1.0], [])}, "shift": [0.0], "scale": [1.0]}
    x, linear, embedding = torch.tensor([[0, 1]]), torch.nn.Linear(2, 3), torch.nn.Embedding(2, 3)
    assert torch.equal(Scaled(linear, **scaling)(x), linear(x.float()))
    assert torch.equal(Scaled(embedding, **scaling)(x), embedding(x))


def test_batch_norm_accepts_a_single_node():
    assert BatchNorm(3)(torch.ones(1, 3)).tolist() == [[0, 0, 0]]


@pytest.mark.parametrize("momentum", [0.1, None])
def test_batch_norms_own_sums_equal_torchs(momentum):
    ours, theirs = BatchNorm(3, momentum=momentum), torch.nn.BatchNorm1d(3, momentum=momentum)
    for x in torch.randn(2, 1, 3, 5):  # one sample, so torch's own path is not taken at first
        torch.testing.assert_close(ours(x), theirs(x))
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_importing_the_layers_loads_no_framework():
    check = (
        "import sys, nonlinlab.nn; sys.exit(any(m in sys.modules for m in ('lightning', 'hydra', 'wandb', 'pandas')))"
    )
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
