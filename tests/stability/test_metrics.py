"""Each metric on a case with a known answer."""

import math

import numpy as np
import pytest
import torch
from torch import nn

from nonlinlab.data import Batch, Spec, synthetic_graphs
from nonlinlab.nn import EquivariantMLP
from nonlinlab.stability import curves, layers, symmetry_error
from nonlinlab.stability.steps import StepMonitor
from nonlinlab.stability.symmetry import input_gain

VECTORS = Spec("vectors", "vectors", 2, 2)


def test_roughness():
    assert curves.roughness([5, 4, 3, 2]) == 0
    assert (
        curves.roughness([1, 3, 1, 3])
        == curves.roughness([1e6, 3e6, 1e6, 3e6])
        == curves.roughness([-1, -3, -1])
        == 0.5
    )
    assert math.isnan(curves.roughness([1, 2]))


def test_spikes_count_once_however_long():
    assert curves.spikes([1] * 5 + [2, 2] + [1] * 5 + [1.4, 1, 9]) == 2


def test_epochs_to_converge():
    assert curves.epochs_to_converge([11, 6, 1.6, 1.4, 1]) == 4


def test_summary_of_rows():
    rows = [
        {"train/loss": 1 / (1 + i), "val/loss": 2.0, "stability/grad_norm_max": i, "stability/grad_norm_mean": i}
        for i in range(3)
    ]
    summary = curves.summarise(rows, best=rows[1])
    assert [summary[f"stability/{k}"] for k in ("generalisation_gap", "grad_norm_max", "grad_norm_mean")] == [1.5, 2, 1]


def test_step_metrics():
    weight = nn.Parameter(torch.tensor([6.0, 8.0]))
    monitor, seen = StepMonitor([weight]), []
    for gradient in ([3.0, 4.0], [0.0, 1.0], [math.inf, 0.0]):
        weight.grad = torch.tensor(gradient)
        monitor.before_step()
        weight.data -= 0.1 * weight.grad
        monitor.after_step(torch.tensor(1.0))
        seen.append(monitor.new_nonfinite(with_gradients=True))
    assert seen == [False, False, True]
    assert list(monitor.compute().values()) == pytest.approx([3, 5, 0.05, 1])


def test_spectrum_metrics():
    sigma = torch.tensor([[4.0, 3, 0, 0], [2, 1, 0.5, 0]])
    assert layers.min_relative_gap(sigma) == 0.25
    assert layers.effective_rank(torch.tensor([[2.0, 2, 2, 0], [5, 0, 0, 0]])) == pytest.approx(2)
    before = torch.randn(10, 4) * torch.tensor([1, 1, 1, 0])
    after = before.clone()
    after[:5, 0] *= -1
    assert layers.sign_flip_rate(before, after, torch.arange(10) // 5) == pytest.approx(1 / 6)


def test_closed_gates_and_kappa_of_each_layer():
    model = EquivariantMLP(2, 4, 1, 2, "relu", kappa_init=-1)
    model.layers[1].activation.kappa.data[0] = 99
    with layers.observing(model) as seen:
        model(torch.randn(5, 3, 2))
    metrics = seen.metrics()
    assert [metrics[f"gates/layer{i}/{name}"] for name in ("closed_share", "kappa") for i in (0, 1)] == [
        0,
        0.25,
        -1,
        24,
    ]


def test_symmetry_error_and_gain_of_known_maps():
    batch = Batch({"x": torch.randn(200, 8, 2, dtype=torch.complex128)}, {}, 200)
    assert symmetry_error(lambda x: 3 * x, batch, VECTORS) < 1e-14
    assert symmetry_error(lambda x: 1e-9 * x.conj(), batch, VECTORS) == pytest.approx(2**0.5, rel=0.05)
    assert math.isnan(symmetry_error(lambda x: x * math.nan, batch, VECTORS))
    assert input_gain(lambda x: 3 * x, batch, VECTORS, 3 * batch.x) == pytest.approx(3)


def test_symmetry_error_sees_a_dependence_on_node_order():
    graphs = synthetic_graphs()
    spec = graphs.describe(graphs.split.train)
    batch = graphs.encode(spec)(np.arange(30))
    assert symmetry_error(lambda x, **_: x.view(30, 10, 10).sum(1), batch, spec) == 0
    assert symmetry_error(lambda x, **_: x[::10], batch, spec) > 0.1
