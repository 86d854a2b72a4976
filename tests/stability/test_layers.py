"""What layers report to the probe."""

import copy

import pytest
import torch
from helpers import random_graph

from nonlinlab import nn
from nonlinlab.nn.diagnostics import ActivationShape, Decomposition, Gates, is_observed, report
from nonlinlab.stability.layers import activation_shapes, observing


class Fused(nn.GraphLayer):
    """A user's layer with no inner module, which forms its diagnostics only when it is watched."""

    def __init__(self):
        super().__init__(3, 3, "raw")
        self.sign = torch.nn.Parameter(torch.ones(3))
        self.reports = 0

    def transform(self, x, a, batch):
        if is_observed(self):
            self.reports += 1
            report(self, Decomposition(x, batch, signed_output=x * self.sign))
            report(self, Gates(torch.tensor([0.0, 1, 1, 1]), kappa=0.5))
        return x * self.sign

    def activation_shape(self, like):
        return ActivationShape("σ", torch.arange(2).to(like), self.sign[:2])


INPUTS = torch.diag(torch.tensor([3.0, 4, 1])), torch.zeros(2, 0, dtype=torch.long)


def test_a_fused_layer_reaches_every_metric():
    layer = Fused()
    with observing(layer) as earlier:
        layer(*INPUTS)
    layer.sign.data[0] = -1
    with observing(layer) as seen:
        layer(*INPUTS)
    share = torch.tensor([4, 3, 1]) / 8
    summarised = {"min_relative_gap": 0.25, "effective_rank": float((share**-share).prod()), "sign_flip_rate": 1 / 3}
    expected = {f"spectrum/layer0/{name}": value for name, value in summarised.items()}
    expected |= {f"spectrum/layer0/sigma{k}": sigma for k, sigma in enumerate([4, 3, 1], 1)}
    expected |= {"gates/layer0/closed_share": 0.25, "gates/layer0/kappa": 0.5}
    expected |= {f"stability/{name}": value for name, value in (summarised | {"closed_share": 0.25}).items()}
    assert seen.metrics(earlier) == pytest.approx(expected)
    assert activation_shapes(layer) == [{"axis": "σ", "x": [0, 1], "gain": [-1, 1]}]


def test_only_the_observed_model_reports_and_only_meanwhile():
    layer = Fused()
    with pytest.raises(ZeroDivisionError), observing(layer) as seen:
        other = copy.deepcopy(layer)
        other(*INPUTS)
        raise ZeroDivisionError
    layer(*INPUTS)
    assert (layer.reports, other.reports, seen.metrics()) == (0, 0, {})


@pytest.mark.parametrize("layer", [nn.DiagonalizeConv, nn.SpectralConv])
def test_the_svd_layers_report_the_matrix_that_they_decompose(layer):
    x, edges, _ = random_graph([12], 5)
    conv, ablated = layer(5, 4).double(), layer(5, 4, svd="none").double()
    ablated.load_state_dict(conv.state_dict(), strict=False)
    with observing(torch.nn.ModuleList([conv, ablated])) as seen:
        y, m = conv(x, edges), ablated(x, edges)
    if layer is nn.SpectralConv:
        m = m / conv.factor(x)
    sigma = [value for key, value in seen.metrics().items() if "sigma" in key]
    assert sigma == pytest.approx(torch.linalg.svdvals(m).tolist())
    assert [output is y for output, _ in seen.signed_outputs] == [True] * (layer is nn.DiagonalizeConv)


def test_a_compiled_layer_still_reports():
    torch.compiler.reset()
    layer, inputs = nn.DiagonalizeConv(5, 4).double(), random_graph([12], 5)[:2]
    compiled = torch.compile(layer, fullgraph=True, backend="eager")
    compiled(*inputs)
    with observing(layer) as expected:
        layer(*inputs)
    with observing(compiled) as seen:
        compiled(*inputs)
    assert seen.metrics() == pytest.approx(expected.metrics()) != {}


def test_the_shapes_are_the_layers_own_functions():
    model = torch.nn.ModuleList([nn.SpectralMap(0.2, 0.5, 2), nn.GeneralisedActivation(3, "tanh", kappa_init=0.7)])
    spectral, gate = activation_shapes(model)
    sigma, norm = torch.tensor(spectral["x"]), torch.tensor(gate["x"])
    assert (spectral["axis"], gate["axis"]) == ("σ/√N", "norm")
    torch.testing.assert_close(torch.tensor(spectral["gain"]), 0.5 + 2 * 0.2 / (sigma**2 + 0.2))
    torch.testing.assert_close(torch.tensor(gate["gain"]), torch.tanh(norm - 0.7))
