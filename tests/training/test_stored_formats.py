"""What any release has stored must still open. The fixtures are never regenerated."""

import json
import shutil

import pytest
from helpers import ROOT

from nonlinlab.cli import main
from nonlinlab.runs import RunFolder

FIXTURES = ROOT / "tests/fixtures"


@pytest.mark.parametrize("stored", sorted(p.parent for p in FIXTURES.rglob("summary.json")), ids=lambda path: path.name)
def test_a_stored_run_scores_as_it_did_and_trains_on(stored, tmp_path):
    folder = RunFolder(shutil.copytree(stored, tmp_path / "run"))
    assert main(["evaluate", f"run={folder.path}", f"output={tmp_path / 'scores.json'}"]) == 0
    loss = json.loads((tmp_path / "scores.json").read_text())["test/loss"]
    assert loss == pytest.approx(folder.summary()["test/loss"], rel=1e-3)
    assert main(["train", f"resume={folder.path}", "trainer.max_epochs=3"]) == 0
    assert folder.metrics()[:2] == RunFolder(stored).metrics() and len(folder.metrics()) == 3


@pytest.mark.parametrize("stored", sorted(p.parent for p in FIXTURES.rglob("study.json")), ids=lambda path: path.name)
def test_a_stored_comparison_resumes_and_reports(stored, tmp_path):
    folder = shutil.copytree(stored, tmp_path / "study")
    assert main(["compare", f"resume={folder}"]) == 0
    assert len((folder / "results.csv").read_text().splitlines()) == 1 + len(list(stored.glob("runs/*")))
