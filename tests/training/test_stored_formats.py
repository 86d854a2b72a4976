"""What any release has stored must still open. The fixtures are never regenerated."""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import ROOT, evaluate, molecule_tables, predict, write_tables

from nonlinlab.cli import main
from nonlinlab.runs import RunFolder

FIXTURES = ROOT / "tests/fixtures"


@pytest.mark.parametrize("stored", sorted(p.parent for p in FIXTURES.rglob("summary.json")), ids=lambda path: path.name)
def test_a_stored_run_scores_as_it_did_and_trains_on_as_if_it_had_never_stopped(stored, tmp_path):
    folder, whole = RunFolder(shutil.copytree(stored, tmp_path / "run")), RunFolder(tmp_path / "whole")
    trust = f"trust={stored.name == 'own_network'}"
    assert evaluate(folder, trust)["test/loss"] == pytest.approx(folder.summary()["test/loss"], rel=1e-3)
    assert main(["train", f"resume={folder.path}", "trainer.max_epochs=4", trust]) == 0
    assert folder.metrics()[:2] == RunFolder(stored).metrics() and len(folder.metrics()) == 4
    assert main(["train", "-cp", str(stored), "-cn", "config", "trainer.max_epochs=4", f"output_dir={whole.path}"]) == 0
    for key in ("lr", "train/loss", "stability/update_ratio"):  # the first epochs ran on another processor
        assert folder.metrics()[3][key] == pytest.approx(whole.metrics()[3][key], rel=1e-2)


@pytest.mark.parametrize("stored", sorted(p.parent for p in FIXTURES.rglob("study.json")), ids=lambda path: path.name)
def test_a_stored_comparison_resumes_and_reports(stored, tmp_path):
    folder = shutil.copytree(stored, tmp_path / "study")
    assert main(["compare", f"resume={folder}"]) == 0
    assert len((folder / "results.csv").read_text().splitlines()) == 1 + len(list(stored.glob("runs/*")))


@pytest.fixture
def own_files(tmp_path):
    """Runs and studies of format 1 on users' files, most of which only an option now reads as they were read then."""
    with tarfile.open(FIXTURES / "format1/own_files.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.mark.parametrize("name", ["plain", "doubled", "marked", "masked", "coded", "molecules", "labels"])
def test_a_run_on_moved_files_predicts_scores_and_trains_on(own_files, name):
    folder = RunFolder(own_files / name)
    stored, before = folder.config()["data"], folder.metrics()
    paths = {key: own_files / "data" / Path(stored[key]).name for key in ("path", "test_path") if key in stored}
    moved = [f"data.{key}={path}" for key, path in paths.items()]
    (expected,) = own_files.glob(f"predicted/{name}.*")
    actual = predict(folder.path, paths.get("test_path", paths["path"]), own_files / f"now{expected.suffix}")
    if name == "molecules":
        np.testing.assert_allclose(actual["prediction"], np.load(expected)["prediction"], rtol=1e-3, atol=1e-6)
    else:
        pd.testing.assert_frame_equal(actual, pd.read_csv(expected), rtol=1e-4)
    assert evaluate(folder, *moved)["test/loss"] == pytest.approx(folder.summary()["test/loss"], rel=1e-3)
    for epochs in (3, 4):  # the second time from today's format
        assert main(["train", f"resume={folder.path}", f"trainer.max_epochs={epochs}", *moved]) == 0
        assert folder.metrics()[:2] == before and len(folder.metrics()) == epochs
    assert evaluate(folder)["test/loss"] == pytest.approx(folder.summary()["test/loss"])


def test_samples_are_called_test_only_if_the_runs_own_are_known(own_files):
    folder, copy = RunFolder(own_files / "plain"), write_tables(own_files / "copy", molecule_tables(30))
    scores = evaluate(folder, f"data.path={copy}")
    assert "unchecked/loss" in scores and "test/loss" not in scores
    checkpoint = torch.load(folder.best_path, weights_only=True)
    checkpoint["config"]["data"]["path"] = str(own_files / "data/plain")
    torch.save(checkpoint, folder.best_path)
    assert evaluate(folder, f"data.path={copy}")["left_out"] == 22


@pytest.mark.parametrize(("kind", "words", "lost"), [("compare", [], "*fold1*"), ("sweep", ["trials=3"], "best*")])
def test_a_study_on_files_goes_on_with_the_data_as_it_read_it(own_files, kind, words, lost):
    folder = own_files / kind
    for path in (folder / "study.json", *folder.glob("runs/*/config.yaml")):
        path.write_text(path.read_text().replace("/tmp/format1", str(own_files)))
    before = pd.read_csv(folder / "results.csv")
    shutil.rmtree(next(folder.glob(f"runs/{lost}")))
    assert main([kind, f"resume={folder}", "workers=1", *words]) == 0
    after = pd.read_csv(folder / "results.csv")
    assert after["data/fingerprint"].equals(before["data/fingerprint"]) and set(after["dataset"]) == {"marked"}
    if kind == "compare":
        assert after["parameters"].equals(before["parameters"])
    else:
        assert pd.read_csv(folder / "trials.csv")["status"].tolist() == ["finished"] * 3
