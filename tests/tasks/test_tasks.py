import numpy as np
import pytest
import torch
from sklearn import metrics

from nonlinlab.data import Batch, Spec
from nonlinlab.tasks import task_for
from nonlinlab.tasks.beamforming import regularised_zero_forcing, sum_rate, wmmse


def in_uneven_batches(output, target, x=None):
    parts = zip(output.split(7), target.split(7), (target if x is None else x).split(7), strict=True)
    return [({"y": out}, Batch({"x": inputs}, {"y": wanted}, len(wanted))) for out, wanted, inputs in parts]


def test_classification_agrees_with_scikit_learn():
    logits, labels = torch.randn(30, 3, dtype=torch.float64), torch.arange(30) % 3
    scores = task_for(Spec("graphs", "classes", 1, 3)).score(in_uneven_batches(logits, labels))
    assert scores["loss"] == pytest.approx(metrics.log_loss(labels, logits.softmax(1)))
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(labels, logits.argmax(1)))


def test_regression_agrees_with_scikit_learn():
    output, target = 50 + 10 * torch.randn(2, 30, 1, dtype=torch.float64)
    spec = Spec("graphs", "scalars", 1, 1, output_shift=[float(target.mean())], output_scale=[10.0])
    scores = task_for(spec).score(in_uneven_batches(output, target))
    assert scores["mae"] == pytest.approx(metrics.mean_absolute_error(target, output))
    assert scores["loss"] == pytest.approx(metrics.mean_squared_error(target, output) / 100)
    assert scores["relative_mse"] == pytest.approx(1 - metrics.r2_score(target, output))


def test_least_squares_reference_agrees_with_numpy():
    x, y = torch.randn(2, 20, 3, 2, dtype=torch.complex128)
    batches = [batch for _, batch in in_uneven_batches(y, y, x)]
    references = task_for(Spec("vectors", "vectors", 2, 2, is_complex=True)).references(batches, batches)
    residuals = np.linalg.lstsq(x.flatten(0, 1).numpy(), y.flatten(0, 1).numpy())[1]
    assert references["least_squares/relative_mse"] == pytest.approx(residuals.sum() / float(y.abs().square().sum()))


def test_wmmse_finds_water_filling_on_orthogonal_channels():
    gains = torch.tensor([4.0, 1.0], dtype=torch.float64)
    h = torch.diag(gains.sqrt()).to(torch.complex128)[None]
    level = (1 + (0.5 / gains).sum()) / 2
    best = torch.log2(level * gains / 0.5).sum()
    assert float(sum_rate(h, wmmse(h, 0.5, tolerance=1e-12), 0.5)) == pytest.approx(float(best))


def test_wmmse_keeps_the_power_limit_and_never_loses_to_zero_forcing():
    h = torch.randn(50, 8, 4, dtype=torch.complex128)
    w = wmmse(h, 0.1)
    torch.testing.assert_close(torch.linalg.matrix_norm(w), torch.ones(50, dtype=torch.float64))
    assert (sum_rate(h, w, 0.1) >= sum_rate(h, regularised_zero_forcing(h, 0.1), 0.1)).all()


def test_the_force_loss_does_not_depend_on_padding():
    task, forces = task_for(Spec("molecules", "forces", 1, 1, output_scale=[2.0])), torch.randn(1, 3, 3)
    for padding in (0, 20):
        target, numbers = torch.nn.functional.pad(forces, (0, 0, 0, padding)), torch.tensor([[1] * 3 + [0] * padding])
        batch = Batch({"x": target, "numbers": numbers}, {"y": target, "atoms": torch.arange(3)}, 1)
        scores = task.score([({"y": 0 * target}, batch)])
        assert scores["mae"] == pytest.approx(float(forces.abs().mean()))
        assert scores["loss"] == pytest.approx(float(forces.square().mean()) / 4)
