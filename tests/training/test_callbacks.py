"""Lightning's own callbacks, loggers and profiler, from the command line."""

import pandas as pd
import pytest
import torch
from helpers import FEW, assert_same_run, evaluate, untimed, weights
from plugins import Recording, sabotage
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import nonlinlab
from nonlinlab.cli import main
from nonlinlab.data import synthetic_graphs
from nonlinlab.data.batch import outputs_of
from nonlinlab.runs import RunFolder

STOCK = "lightning.pytorch.callbacks"
LOGGING = "+callbacks.mine._target_=plugins.Logging"
EAGER = ["trainer.max_epochs=40", "optimizer.lr=0.05", *FEW]


def column(folder, key):
    return [row.get(key) for row in folder.metrics()]


@pytest.mark.parametrize(
    "words",
    [
        "+callbacks=early_stopping callbacks.early_stopping.patience=3",
        f"+callbacks=[{{_target_:{STOCK}.EarlyStopping,monitor:val/loss,patience:3}}]",
        f"+trainer.callbacks=[{{_target_:{STOCK}.EarlyStopping,monitor:val/loss,patience:3}}]",
    ],
)
def test_early_stopping_stops_where_patience_does_and_stays_stopped(train, words):
    folder = train(*words.split(), "test=false", *EAGER)
    assert main(["train", f"resume={folder.path}", "test=true"]) == 0
    assert_same_run(folder, train("patience=3", *EAGER))
    assert len(folder.metrics()) < 40


def test_a_maximised_monitor_chooses_stops_and_schedules_by_the_highest_score(train):
    words = ["monitor=val/accuracy", "callbacks=early_stopping", "callbacks.early_stopping.patience=5"]
    folder = train(*words, "scheduler=plateau", "scheduler.patience=0", "trainer.max_epochs=60")
    scores, rates, best = column(folder, "val/accuracy"), column(folder, "lr"), folder.summary()["best_epoch"]
    assert 0 < best == scores.index(max(scores)) == len(scores) - 6
    improved = [score > max(scores[:epoch], default=0) for epoch, score in enumerate(scores[:-1])]
    assert [rates[epoch + 1] == rates[epoch] for epoch in range(len(improved))] == improved


def test_model_checkpoint_writes_files_that_load_safely_and_predict(train, refusal):
    folder = train(
        "callbacks=model_checkpoint", "+callbacks.model_checkpoint.save_last=true", "trainer.max_epochs=5", *FEW
    )
    files = sorted(folder.path.glob("checkpoints/lightning/epoch=*.ckpt"))
    losses = column(folder, "val/loss")
    assert [int(file.name[6]) for file in files] == sorted(sorted(range(5), key=losses.__getitem__)[:3])
    (best,) = [file for file in files if int(file.name[6]) == folder.summary()["best_epoch"]]
    torch.testing.assert_close(weights(best), weights(folder.best_path), rtol=0, atol=0)
    torch.testing.assert_close(nonlinlab.load(best).state_dict(), nonlinlab.load(folder.path).state_dict())
    assert main(["train", f"resume={folder.path}", "trainer.max_epochs=6"]) == 0

    words = ["train", "callbacks=model_checkpoint", f"output_dir={folder.path}2"]
    assert "run's own best.ckpt" in refusal(*words, f"callbacks.model_checkpoint.dirpath={folder.path}2/checkpoints")
    elsewhere = train("callbacks=model_checkpoint", f"callbacks.model_checkpoint.dirpath={folder.path}/more", *FEW)
    assert "would write to" in refusal("train", f"resume={elsewhere.path}")


def test_the_learning_rate_monitor_and_a_callbacks_own_values_reach_the_rows(train):
    folder = train(
        "callbacks=[lr_monitor,early_stopping]", LOGGING, "scheduler=exponential", "trainer.max_epochs=3", *FEW
    )
    assert column(folder, "lr-AdamW") == column(folder, "lr") == pytest.approx([0.005 * 0.96**k for k in range(3)])
    assert column(folder, "mine/step") == [1, 1, 1] and column(folder, "mine/even") == [0, None, 2]
    assert (column(folder, "mine/copy"), column(folder, "val/copy")) == (
        column(folder, "train/loss"),
        column(folder, "val/loss"),
    )
    assert column(folder, "mine/samples") == pytest.approx([(32 * 32 + 1) / 33] * 3)


def test_a_callbacks_score_is_monitored_only_in_a_stated_direction(train, refusal):
    words = [LOGGING, "monitor=val/peak", "trainer.max_epochs=3", *FEW]
    assert "+task.directions.NAME=max" in refusal("train", *words)
    assert train(*words, "+task.directions.peak=max").summary()["best_epoch"] == 1
    unlogged = train("monitor=val/peak", "+task.directions.peak=max", *FEW, code=2)
    assert "logs only val/loss, val/accuracy" in unlogged.summary()["error"]


@pytest.mark.parametrize("norm", ["batch", "none"])
def test_weight_averaging_keeps_and_scores_the_average(train, refusal, norm):
    Recording.weights = []
    words = ["callbacks=swa", "callbacks.swa.swa_epoch_start=3", "+trainer.callbacks=[{_target_:plugins.Recording}]"]
    folder = train(*words, f"model.norm={norm}", "trainer.max_epochs=5", *FEW)
    kept, summary = weights(folder.best_path), folder.summary()
    for name in Recording.weights[0]:
        torch.testing.assert_close(kept[name], torch.stack([epoch[name] for epoch in Recording.weights[2:5]]).mean(0))
    assert "average" in summary["note"] and evaluate(folder)["test/loss"] == pytest.approx(summary["test/loss"])
    assert "fixed horizon" in refusal("train", f"resume={folder.path}", "trainer.max_epochs=9", "trust=true")
    assert main(["train", f"resume={folder.path}", "threads=1", "trust=true"]) == 0
    assert folder.summary()["test/loss"] == summary["test/loss"] and folder.summary()["val/loss"] == summary["val/loss"]


@pytest.mark.parametrize(
    "words",
    [
        f"callbacks=[early_stopping,model_checkpoint,lr_monitor] {LOGGING} data.num_workers=2 model.dropout=0.2",
        "callbacks=swa callbacks.swa.swa_epoch_start=1",
        "callbacks=ema callbacks.ema.decay=0.5 optimizer=muon scheduler=linear model=gine data.num_workers=1",
    ],
)
def test_a_run_with_callbacks_resumes_to_the_same_bits(train, tmp_path, words):
    words = [*words.split(), sabotage("error", once=tmp_path / "once"), "trainer.max_epochs=4", *FEW]
    with pytest.raises(RuntimeError, match="sabotaged"):
        train(*words, name="stopped")
    assert main(["train", f"resume={tmp_path / 'stopped'}", "trust=true"]) == 0
    assert_same_run(RunFolder(tmp_path / "stopped"), train(*words))


def test_the_best_weights_are_the_moving_average_that_was_validated(train):
    folder = train("callbacks=ema", "callbacks.ema.decay=0.9", *FEW)
    model, data = nonlinlab.load(folder.path), synthetic_graphs(33, 9, 9)
    batch = data.encode(model.spec)(data.split.val)
    loss = torch.nn.functional.cross_entropy(outputs_of(model, batch)["y"].detach(), batch.y)
    assert folder.summary()["val/loss"] == pytest.approx(float(loss), rel=1e-5)


def test_workers_change_nothing(train):
    assert_same_run(train("data.num_workers=2", "model.dropout=0.2", *FEW), train("model.dropout=0.2", *FEW))


def test_state_that_could_not_be_loaded_is_refused_after_one_epoch(train):
    folder = train("+callbacks.mine._target_=plugins.Hoarding", *FEW, code=2)
    assert "pathlib" in folder.summary()["error"]


def test_the_profiler_reports(train):
    folder = train("+trainer.profiler={_target_:lightning.pytorch.profilers.SimpleProfiler,filename:times}", *FEW)
    assert "training_step" in (folder.path / "fit-times.txt").read_text()


def test_lightnings_csv_logger_gets_the_same_values(train):
    folder = train("logger=csv", LOGGING, *FEW)
    table = pd.read_csv(folder.path / "csv/version_0/metrics.csv")
    for key in ("train/loss", "val/accuracy", "stability/grad_norm_max"):
        assert table[key].dropna().tolist() == pytest.approx(column(folder, key), rel=1e-12)
    assert table["test/loss"].dropna().tolist() == pytest.approx([folder.summary()["test/loss"]], rel=1e-12)
    assert table["mine/step"].dropna().tolist() == [0, 1, 0, 1]
    assert untimed(folder) == untimed(train(LOGGING, *FEW))


def test_tensorboard_gets_the_same_values(train):
    folder = train("logger=tensorboard", *FEW)
    events = EventAccumulator(str(folder.path / "tensorboard/version_0")).Reload()
    losses = [event.value for event in events.Scalars("val/loss")]
    assert losses == pytest.approx(column(folder, "val/loss"))


def test_lightnings_warnings_are_shown(train):
    with pytest.warns(UserWarning, match="in eval mode at the start of training"):
        train("+callbacks.mine._target_=plugins.Freezing", *FEW)


def test_lightnings_debugging_flags_work(train):
    overfitted = train("+trainer.overfit_batches=1", "trainer.max_epochs=60", "optimizer.lr=0.02", "model=gin", *FEW)
    assert overfitted.metrics()[-1]["train/accuracy"] == 1
    assert [row["epoch"] for row in train("+trainer.fast_dev_run=true", *FEW).metrics()] == [0]
