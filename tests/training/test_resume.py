import errno
import os

import pytest
import torch
from helpers import FEW, assert_same_run, molecule_tables, write_tables

from nonlinlab.cli import main
from nonlinlab.runs.files import exclusive


@pytest.mark.parametrize(
    "options", ["model.dropout=0.3 scheduler=plateau scheduler.patience=0", "model=mlp model.augment=true"]
)
def test_an_extended_run_equals_one_that_never_stopped(train, options):
    words = [*options.split(), "stability.every=2", *FEW]
    short = train(*words)
    assert main(["train", f"resume={short.path}", "trainer.max_epochs=5"]) == 0
    assert_same_run(short, train(*words, "trainer.max_epochs=5"))


@pytest.mark.parametrize(
    "options",
    [
        "+trainer.max_steps=1000 scheduler=plateau scheduler.patience=0 optimizer.lr=0.1",
        "+trainer.max_steps=17 scheduler=exponential",
        "+trainer.val_check_interval=3 +trainer.check_val_every_n_epoch=null",
        "+trainer.check_val_every_n_epoch=2 +trainer.accumulate_grad_batches=2 scheduler=plateau scheduler.patience=0",
        "+trainer.num_sanity_val_steps=2 +trainer.val_check_interval=0.5",
    ],
)
def test_lightnings_counters_resume_at_the_start_of_an_epoch(train, options):
    words = [*options.split(), "model.dropout=0.2", "data.batch_size=8", *FEW]
    short, whole = train(*words), train(*words, "trainer.max_epochs=6")
    assert main(["train", f"resume={short.path}", "trainer.max_epochs=6"]) == 0
    assert_same_run(short, whole)
    assert len({torch.load(run.last_path, weights_only=True)["global_step"] for run in (short, whole)}) == 1


def test_rows_and_a_best_checkpoint_past_the_last_checkpoint_are_rolled_back(train):
    folder, whole = train(*FEW), train("trainer.max_epochs=4", *FEW)
    folder.metrics_path.write_text(whole.metrics_path.read_text() + "4,0.12")
    folder.best_path.write_bytes(whole.best_path.read_bytes())
    assert main(["train", f"resume={folder.path}", "trainer.max_epochs=3"]) == 0
    assert_same_run(folder, train("trainer.max_epochs=3", *FEW))


def test_what_a_resume_refuses(train, refusal, tmp_path):
    tables = molecule_tables()
    folder = train("data=graphs", f"data.path={write_tables(tmp_path / 'data', tables)}")
    resume, before = ["train", f"resume={folder.path}", "trainer.max_epochs=3"], folder.config_path.read_text()
    assert "architecture: model.hidden_channels was 32" in refusal(*resume, "model.hidden_channels=8")
    assert "architecture" in refusal(*resume, "model=gcn")
    assert "optimizer.lr" in refusal(*resume, "optimizer.lr=1")
    with exclusive(folder.path):
        assert "Another process" in refusal(*resume)
    folder.config_path.write_text(before.replace("pooling: root", "pooling: sum"))
    assert "architecture" in refusal(*resume)
    folder.config_path.write_text(before)
    tables["nodes"].loc[0, "charge"] = 9
    write_tables(tmp_path / "data", tables)
    assert "data or its split has changed" in refusal(*resume)
    assert folder.config_path.read_text() == before and folder.summary()["status"] == "finished"
    assert "holds no run" in refusal("train", f"resume={tmp_path}")
    assert "fixed horizon" in refusal("train", f"resume={train('scheduler=cosine', *FEW).path}", "trainer.max_epochs=3")


def test_a_full_disk_leaves_the_last_good_checkpoint(train, monkeypatch):
    folder, real_fsync = train("checkpoint_seconds=0", *FEW), os.fsync

    def fsync(descriptor):
        if len(folder.metrics()) > 2:
            os.ftruncate(descriptor, 10)
            raise OSError(errno.ENOSPC, "No space left on device")
        real_fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert main(["train", f"resume={folder.path}", "trainer.max_epochs=4"]) == 1
    assert main(["train", f"resume={folder.path}"]) == 0
    assert_same_run(folder, train("trainer.max_epochs=4", *FEW))


def test_another_trainer_keeps_the_stored_limits(train, refusal):
    folder = train("+trainer.accumulate_grad_batches=2", *FEW)
    assert main(["train", f"resume={folder.path}", "trainer=cpu"]) == 0
    assert_same_run(folder, train("+trainer.accumulate_grad_batches=2", *FEW))
    assert "no key logger.colour" in refusal("train", f"resume={folder.path}", "+logger.colour=red")
    assert "new run only" in refusal("train", f"resume={folder.path}", "debug=anomaly")


def test_a_run_that_used_up_its_time_is_scored_without_training_again(train):
    folder = train("trainer.max_epochs=100000", "+trainer.max_time={milliseconds:300}", "test=false", *FEW)
    before = folder.metrics()
    assert main(["train", f"resume={folder.path}", "test=true"]) == 0
    assert len(folder.metrics()) == len(before) and "test/loss" in folder.summary()
