import os
import signal
import subprocess
import sys

import ase.io
import pytest
import torch
from helpers import AUROC, assert_same_run, copper_frames, evaluate, finish, smiles_table, start, wait_until, weights
from plugins import sabotage

from nonlinlab.runs import RunFolder

# The last batch has one sample, so one rank's share of it is empty; so is its share of the validation set.
UNEVEN = ["data.num_train=15", "data.batch_size=7", "data.num_val=1", "data.num_test=5", "trainer.max_epochs=2"]
# With plain SGD, equal weights mean equal gradients.
EXACT = [*UNEVEN, "trainer.precision=64-true", "optimizer=sgd", "stability.every=1"]
LOGGED = ("train/", "val/", "test/", "stability/")


def assert_equal_up_to_rounding(distributed, single):
    # The SVD's smallest columns magnify float64's rounding to a few 1e-9 over these steps.
    torch.testing.assert_close(weights(distributed.last_path), weights(single.last_path), rtol=1e-7, atol=1e-7)
    for ours, theirs in zip(
        [*distributed.metrics(), distributed.summary()], [*single.metrics(), single.summary()], strict=True
    ):
        keys = [key for key in theirs if key.startswith(LOGGED) and theirs[key] is not None]
        assert {key: ours[key] for key in keys} == pytest.approx(
            {key: theirs[key] for key in keys}, rel=1e-6, abs=1e-8, nan_ok=True
        )


@pytest.mark.filterwarnings("ignore:No (positive|negative) samples")
def test_a_grid_of_distributed_jobs_gives_one_correct_run_each(train, tmp_path):
    words = [*EXACT, AUROC, "data.num_workers=1"]
    finish(
        start(
            "train",
            "-m",
            "trainer=ddp_cpu",
            "model=spectral_gnn,diag_gnn,projector_gnn",
            *words,
            f"output_dir={tmp_path / 'grid'}",
        )
    )
    folders = [RunFolder(path.parent) for path in sorted(tmp_path.glob("grid/*/summary.json"))]
    assert len(folders) == len(list(tmp_path.glob("grid/**/offline-run-*"))) == 3
    for folder, model in zip(folders, ("spectral_gnn", "diag_gnn", "projector_gnn"), strict=True):
        assert_equal_up_to_rounding(folder, train(f"model={model}", *words))


def test_auroc_of_labels_with_gaps_and_muons_steps_equal_one_devices(train, tmp_path):
    split = ["train"] * 15 + ["val"] + ["test"] * 24
    smiles_table().assign(split=split).to_csv(tmp_path / "table.csv", index=False)
    words = [f"data.path={tmp_path / 'table.csv'}", "data=smiles", "data.label=[aromatic,oxygen]", "data.batch_size=7"]
    words += ["model=gine", "model.hidden_channels=8", "model.encoding=random_walk", "task.class_weights=balanced"]
    words += ["logger=none", "trainer.max_epochs=2", "trainer.precision=64-true", "optimizer.adamw_factor=0"]
    finish(start("train", "trainer=ddp_cpu", "optimizer=muon", *words, f"output_dir={tmp_path / 'two'}"))
    single = train("optimizer=muon", *words)
    assert single.summary()["val/auroc"] is None and 0 < single.summary()["test/auroc"] < 1
    assert_equal_up_to_rounding(RunFolder(tmp_path / "two"), single)


def test_a_pyg_network_with_torchs_batch_norm_equals_one_device(train, tmp_path):
    (tmp_path / "model").mkdir()
    config = "{_target_: torch_geometric.nn.GIN, hidden_channels: 8, num_layers: 2, norm: batch_norm}"
    (tmp_path / "model/mine.yaml").write_text(config)
    words = ["--config-dir", tmp_path, "model=mine", "logger=none", *EXACT]
    finish(start("train", "trainer=ddp_cpu", *words, f"output_dir={tmp_path / 'two'}"))
    assert_equal_up_to_rounding(RunFolder(tmp_path / "two"), train(*words))


def test_complex_weights_get_one_ranks_gradient_also_under_torchrun(train, tmp_path):
    words = ["model=equivariant_mlp", "logger=none", *EXACT]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [*launcher, "-m", "nonlinlab", "train", "trainer=ddp_cpu", *words, f"output_dir={tmp_path / 'two'}"]
    finish(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
    assert_equal_up_to_rounding(RunFolder(tmp_path / "two"), train(*words))


def test_a_force_field_and_a_precoder_equal_one_devices(train, tmp_path):
    frames = copper_frames(20)
    for frame, part in zip(frames, ["train"] * 15 + ["val"] + ["test"] * 4, strict=True):
        frame.info["split"] = part
    ase.io.write(tmp_path / "copper.xyz", frames)
    field = [f"data.path={tmp_path / 'copper.xyz'}", "data.batch_size=7", "trainer.max_epochs=2", *EXACT[len(UNEVEN) :]]
    for name, own in (("molecules", field), ("beamforming", EXACT)):
        words = [f"experiment={name}", "model.hidden_channels=16", "model.num_layers=2", "logger=none", *own]
        finish(start("train", "trainer=ddp_cpu", *words, f"output_dir={tmp_path / name}"))
        assert_equal_up_to_rounding(RunFolder(tmp_path / name), train(*words))


@pytest.mark.parametrize(("how", "code", "status"), [("nan", 3, "diverged"), ("error", 1, "failed")])
def test_trouble_on_one_rank_ends_all_of_them(tmp_path, how, code, status):
    finish(
        start("train", "trainer=ddp_cpu", "logger=none", *UNEVEN, sabotage(how, rank=1), f"output_dir={tmp_path}"), code
    )
    assert RunFolder(tmp_path).summary()["status"] == status


def test_a_distributed_run_resumes_to_the_same_bits_after_sigterm_and_sigkill(tmp_path):
    words = ["train", "trainer=ddp_cpu", "logger=none", *UNEVEN, "trainer.max_epochs=30", "model.dropout=0.2"]
    stopped, whole = RunFolder(tmp_path / "stopped"), RunFolder(tmp_path / "whole")
    process = start(*words, "checkpoint_seconds=0", f"output_dir={stopped.path}")
    wait_until(lambda: len(stopped.metrics()) >= 3, process)
    process.terminate()
    finish(process, 143)
    process = start("train", f"resume={stopped.path}")
    wait_until(lambda: len(stopped.metrics()) >= 12, process)
    os.kill(process.pid, signal.SIGKILL)  # the launcher alone: its ranks must not live on
    finish(process, -signal.SIGKILL)
    finish(start("train", f"resume={stopped.path}"))
    finish(start(*words, f"output_dir={whole.path}"))
    assert_same_run(stopped, whole)


def test_a_users_data_module_metric_and_callbacks_work_on_two_ranks(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/mine.yaml").write_text("_target_: plugins.Graphs\nbatch_size: 4")
    words = ["--config-dir", tmp_path, "data=mine", "model=gcn", "trainer=ddp_cpu", "logger=csv", AUROC]
    words += ["callbacks=[early_stopping,model_checkpoint,swa]", "callbacks.swa.swa_epoch_start=2"]
    folder = RunFolder(tmp_path / "run")
    output = finish(start("train", *words, "trainer.max_epochs=3", f"output_dir={folder.path}"))
    alone = evaluate(folder, "trust=true")  # 11 graphs, which padding would have made 12
    assert all(folder.summary()[key] == pytest.approx(alone[key]) for key in ("test/loss", "test/roc_auc"))
    assert "average" in folder.summary()["note"] and "Warning" not in output


def test_one_large_graph_refuses_several_devices(shared, tmp_path, refusal):
    words = [
        "data=nodes",
        f"data.path={shared / 'other/cora.npz'}",
        "trainer=ddp_cpu",
        f"output_dir={tmp_path / 'run'}",
    ]
    assert "one device" in refusal("train", *words)


@pytest.mark.cuda
def test_several_gpus_equal_one(train, tmp_path):
    if torch.cuda.device_count() < 2:
        pytest.skip("one GPU")
    finish(start("train", "trainer=ddp", "logger=none", *EXACT, f"output_dir={tmp_path / 'many'}"))
    assert_equal_up_to_rounding(RunFolder(tmp_path / "many"), train(*EXACT))
