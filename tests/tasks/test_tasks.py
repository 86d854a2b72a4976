import numpy as np
import pytest
import torch
from scipy.special import huber
from sklearn import metrics
from sklearn.utils.class_weight import compute_sample_weight

from nonlinlab.config.schema import TaskConfig
from nonlinlab.data import Batch, Spec
from nonlinlab.linalg import Segments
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


@pytest.mark.parametrize("positive", [0, 1])
def test_ranking_two_classes_agrees_with_scikit_learn_also_with_ties(positive):
    logits, labels = torch.randint(-2, 3, (50, 2)).double(), (torch.rand(50) < 0.3).long()
    scores = task_for(Spec("graphs", "classes", 1, 2, positive=positive)).score(in_uneven_batches(logits, labels))
    pair = labels == positive, logits.softmax(1)[:, positive]
    assert scores["auroc"] == pytest.approx(metrics.roc_auc_score(*pair))
    assert scores["average_precision"] == pytest.approx(metrics.average_precision_score(*pair))


def test_binary_labels_are_scored_where_they_are_known_and_have_both_values():
    logits, labels = 0.4 * torch.rand(60, 3, dtype=torch.float64), (torch.rand(60, 3) < 0.4).float()
    labels[:, 2] = 0
    labels[torch.rand(60, 3) < 0.3] = torch.nan
    known, spec = ~labels.isnan(), Spec("graphs", "labels", 1, 3)
    own = {"f1": {"_target_": "torchmetrics.F1Score", "task": "multilabel", "threshold": 0.55}}
    scores = task_for(spec, TaskConfig(metrics=own)).score(in_uneven_batches(logits, labels))
    pairs = [(labels[known[:, k], k], logits[known[:, k], k]) for k in range(2)]
    assert scores["auroc"] == pytest.approx(np.mean([metrics.roc_auc_score(*pair) for pair in pairs]))
    assert scores["average_precision"] == pytest.approx(np.mean([metrics.average_precision_score(*p) for p in pairs]))
    assert scores["f1"] == pytest.approx(metrics.f1_score(labels[known], logits[known].sigmoid() > 0.55))
    total = metrics.log_loss(labels[known], logits[known].sigmoid(), normalize=False)
    assert scores["loss"] == pytest.approx(total / labels.numel())
    given = task_for(spec, TaskConfig(loss={"_target_": "torch.nn.BCEWithLogitsLoss"}))
    assert given.score(in_uneven_batches(logits, labels))["loss"] == pytest.approx(scores["loss"])


@pytest.mark.parametrize("loss", [None, "mse", "l1", "huber"])
def test_a_missing_scalar_adds_to_no_score_and_no_gradient(loss):
    output, target = 3 * torch.randn(2, 30, 2, dtype=torch.float64)
    target[torch.rand(30, 2) < 0.3] = torch.nan
    known, spec = ~target.isnan(), Spec("graphs", "scalars", 1, 2, output_shift=[1.0, 1.0], output_scale=[2.0, 2.0])
    task, errors = task_for(spec, TaskConfig(loss=loss)), ((output - target)[known] / 2).numpy()
    scores = task.score(in_uneven_batches(output, target))
    terms = {"l1": abs(errors), "huber": huber(1, errors)}.get(loss, errors**2)
    assert scores["loss"] == pytest.approx(terms.sum() / target.numel())
    assert scores["mae"] == pytest.approx(metrics.mean_absolute_error(target[known], output[known]))
    assert scores["rmse"] == pytest.approx(metrics.root_mean_squared_error(target[known], output[known]))
    task.total_loss({"y": output.requires_grad_()}, Batch({}, {"y": target}, 30)).backward()
    assert torch.equal(output.grad != 0, known)


@pytest.mark.parametrize("weights", ["balanced", {1: 5}])
def test_class_weights_are_scikit_learns(weights):
    logits, labels = torch.randn(30, 3, dtype=torch.float64), torch.tensor([0] * 20 + [1] * 3 + [2] * 7)
    task = task_for(Spec("graphs", "classes", 1, 3, outputs=["0", "1", "2"]), TaskConfig(class_weights=weights))
    answers = in_uneven_batches(logits, labels)
    task.outputs[0].fit(batch for _, batch in answers)
    of_samples = compute_sample_weight(weights, labels.numpy())
    total = metrics.log_loss(labels, logits.softmax(1), sample_weight=of_samples, normalize=False)
    assert task.score(answers)["loss"] == pytest.approx(total / 30)


def test_balanced_labels_have_their_least_loss_at_even_odds():
    labels = torch.tensor([[1.0, 1], [0, 1], [0, torch.nan], [0, 0]])
    task = task_for(Spec("graphs", "labels", 1, 2, outputs=["a", "b"]), TaskConfig(class_weights="balanced"))
    batch, logit = Batch({}, {"y": labels}, 4), torch.zeros(2, requires_grad=True)
    task.outputs[0].fit([batch])
    task.total_loss({"y": logit.expand(4, 2)}, batch).backward()
    torch.testing.assert_close(logit.grad, torch.zeros(2))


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


def test_wmmse_and_zero_forcing_pass_over_absent_users():
    h = torch.randn(20, 4, 3, dtype=torch.complex128)
    for method in (wmmse, regularised_zero_forcing):
        padded = method(torch.nn.functional.pad(h, (0, 2)), 0.1)
        torch.testing.assert_close(padded, torch.nn.functional.pad(method(h, 0.1), (0, 2)))


@pytest.mark.parametrize("loss", [None, "mse"])
def test_the_force_loss_is_the_mean_of_each_frames_own(loss):
    forces, frames = torch.randn(7, 3, dtype=torch.float64), Segments(torch.tensor([0, 2, 7]), 7)
    task = task_for(Spec("molecules", "forces", 1, 1, output_scale=[2.0]), TaskConfig(loss=loss))
    scores = task.score([({"y": 0 * forces}, Batch({"batch": frames}, {"y": forces}, 2))])
    sizes = forces.square().mean(1) / 4 if loss else forces.norm(dim=1) / 2
    assert scores["mae"] == pytest.approx(float(forces.abs().mean()))
    assert scores["loss"] == pytest.approx(float(sizes[:2].mean() + sizes[2:].mean()) / 2)
