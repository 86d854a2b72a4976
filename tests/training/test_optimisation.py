"""Muon and the linear schedule."""

import copy

import numpy as np
import pytest
import torch
from helpers import FEW, assert_same_run

from nonlinlab import nn
from nonlinlab.cli import main
from nonlinlab.runs import RunFolder
from nonlinlab.training.muon import Muon, hidden_matrices, orthogonalised
from nonlinlab.training.schedule import LinearSchedule


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_the_step_has_the_gradients_singular_vectors_and_values_near_one(dtype):
    gradient = torch.randn(3, 6, 20, dtype=dtype)
    u, _, qh = torch.linalg.svd(gradient, full_matrices=False)
    inner = u.mH @ orthogonalised(gradient) @ qh.mH
    sigma = inner.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(inner, torch.diag_embed(sigma))
    assert ((sigma - 1).abs() < 0.35).all()


@pytest.mark.parametrize("fused", [False, True])
def test_muon_follows_torchs_muon_and_adamw(fused):
    layers = [torch.nn.Embedding(5, 8), torch.nn.Linear(8, 12), torch.nn.Linear(12, 8), torch.nn.Linear(8, 2)]
    start = torch.nn.Sequential(*layers)
    ours, theirs = copy.deepcopy(start), copy.deepcopy(start)
    matrices = [theirs[1].weight, theirs[2].weight]
    others = [p for p in theirs.parameters() if all(p is not matrix for matrix in matrices)]
    optimizers = [
        Muon(ours.parameters(), ours, 0.02, 0.5, adamw_factor=0.5, fused=fused),
        torch.optim.Muon(matrices, 0.02, 0.5, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, 0.01, weight_decay=0.5),
    ]
    for _ in range(4):
        for one, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for first, one, other in zip(*(model.parameters() for model in (start, ours, theirs)), strict=True):
        tolerance = 0.03 if any(other is matrix for matrix in matrices) else 1e-5  # torch's works in bfloat16
        assert (one - other).norm() < tolerance * (other - first).norm()


@pytest.mark.parametrize("field", ["real", "complex"])
def test_muon_takes_the_equivariant_networks_matrices(field):
    network, x = nn.EquivariantMLP(2, 8, 1, 3, field=field), torch.randn(64, 4, 2)
    optimizer, losses = Muon(network.parameters(), network, 0.02, adamw_factor=0), []
    for _ in range(80):
        optimizer.zero_grad()
        losses.append((network(x) - x[..., :1]).abs().square().mean())
        losses[-1].backward()
        optimizer.step()
    assert hidden_matrices(network) and losses[-1] < 0.3 * losses[0]


def test_the_rate_rises_and_falls_within_an_epoch(train, monkeypatch):
    rates, step = [], torch.optim.SGD.step
    monkeypatch.setattr(
        torch.optim.SGD, "step", lambda self, closure: rates.append(self.param_groups[0]["lr"]) or step(self, closure)
    )
    words = "optimizer=sgd optimizer.lr=0.08 scheduler=linear scheduler.warmup=0.2 data.batch_size=7"
    folder = train("model=gcn", *words.split(), *FEW)
    assert rates == pytest.approx([0.02, 0.06, 0.075, 0.065, 0.055, 0.045, 0.035, 0.025, 0.015, 0.005])
    assert [row["lr"] for row in folder.metrics()] == pytest.approx([0.075, 0.025])


def test_an_extended_run_gets_a_second_cycle_and_its_config_says_so(train, tmp_path, refusal):
    folder = train("model=gin", "optimizer=muon", "scheduler=linear", "scheduler.warmup=0", *FEW)
    assert main(["train", f"resume={folder.path}", "trainer.max_epochs=6"]) == 0
    assert [row["lr"] for row in folder.metrics()] == pytest.approx(np.array([6, 2, 7, 5, 3, 1]) / 800)
    assert (
        main(
            ["train", "--config-path", str(folder.path), "--config-name", "config", f"output_dir={tmp_path / 'again'}"]
        )
        == 0
    )
    assert_same_run(RunFolder(tmp_path / "again"), folder)
    assert "fixed horizon" in refusal("train", f"resume={folder.path}", "trainer.max_epochs=5")


def test_by_itself_the_schedule_steps_by_epochs():
    optimizer = torch.optim.SGD([torch.nn.Parameter(torch.ones(1))], 1.0)
    schedule, rates = LinearSchedule(optimizer, 4, warmup=0.5, end_factor=0.2), []
    for _ in range(5):
        rates += schedule.get_last_lr()
        optimizer.step()
        schedule.step()
    assert rates == pytest.approx([0.25, 0.75, 0.8, 0.4, 0.2])
