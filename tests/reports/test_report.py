import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import FEW, lacking
from playwright.sync_api import sync_playwright

from nonlinlab.cli import main
from nonlinlab.reports.analysis import analyse
from nonlinlab.reports.export import export_figures
from nonlinlab.runs import RunFolder

HOSTILE = "</script><img src=x onerror=alert(1)> $a_b$ & <a href='//x'>y</a>"


@pytest.fixture
def runs(train, tmp_path):
    """Two models on two seeds, and a failed, an unfinished and a damaged run."""
    for seed in (0, 1):
        train("model=spectral_gnn", f"seed={seed}", *FEW, name=f"runs/a{seed}")
        folder = train(f"seed={seed}", *FEW, name=f"runs/b{seed}")
        folder.write_summary(folder.summary() | {"name": HOSTILE})
    identity = {key: folder.summary()[key] for key in ("model", "dataset", "seed", "fold", "tuning")}
    for status in ("failed", "running", "damaged"):
        other = RunFolder(tmp_path / "runs" / status)
        other.path.mkdir()
        other.write_config({})
        other.write_summary(identity | {"name": "other", "status": status, "error": HOSTILE})
    other.summary_path.write_text("{")
    return tmp_path / "runs"


def test_the_page_draws_in_a_browser_with_no_network_and_names_stay_text(runs):
    browser_path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if browser_path is None:
        lacking("no Chromium on PATH")
    assert main(["report", str(runs)]) == 0
    trouble = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser_path).new_page(offline=True)
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.endswith("report.html") or trouble.append(request.url))
        page.goto((runs / "report.html").as_uri())
        page.wait_for_selector("body[data-drawn]")
        assert page.locator(".js-plotly-plot").count() == page.locator("figure").count() > 10
        assert HOSTILE in page.locator(".verdict").first.inner_text()
        assert "1 failed" in page.locator(".verdict").first.inner_text()
        assert HOSTILE in page.locator(".legendtext").all_text_contents()
        assert page.locator("img, svg a").count() == 0
        first = page.locator(".chart").first
        tools = [button.get_attribute("data-title") for button in first.locator(".modebar-btn").all()]
        assert "Zoom" in tools and not any("share" in tool.lower() or "cloud" in tool.lower() for tool in tools)
        first.locator(".legendtoggle").first.click()
        page.wait_for_function(
            "() => document.querySelector('.chart').data.some(trace => trace.visible === 'legendonly')"
        )
    assert trouble == []


def test_figures_and_tables_export_for_a_paper(runs):
    assert main(["report", str(runs), "export=true"]) == 0
    assert (runs / "figures/synthetic_graphs-training_loss.pdf").read_bytes().startswith(b"%PDF")
    assert (runs / "figures/synthetic_graphs-training_loss.png").read_bytes().startswith(b"\x89PNG")
    latex = (runs / "figures/synthetic_graphs-scores.tex").read_text()
    assert r"spectral\_gnn" in latex and r"\$a\_b\$" in latex and r"95\% interval" in latex


def test_a_folder_with_no_runs_is_refused(tmp_path, refusal):
    assert "holds no runs" in refusal("report", tmp_path)


def test_a_report_replaces_only_a_report(runs, refusal):
    assert main(["report", str(runs)]) == main(["report", str(runs)]) == 0
    (runs / "thesis.html").write_text("<p>Mine</p>")
    assert "overwrite=true" in refusal("report", runs, f"output={runs / 'thesis.html'}")


def test_only_replicates_are_pooled(train, tmp_path):
    def data(name, seed):
        x = np.random.default_rng(seed).normal(size=(20, 3, 1))
        (tmp_path / name).mkdir(exist_ok=True)
        np.savez(tmp_path / name / "train.npz", x=x, y=x)
        return ["model=mlp", "data=vectors", f"data.path={tmp_path / name / 'train.npz'}"]

    for number, (folder, draw, words) in enumerate(
        [
            ("a", 0, ""),
            ("a", 0, "seed=1 data.seed=1 threads=1"),
            ("a", 0, "optimizer.lr=0.5"),
            ("b", 1, ""),
            ("b", 2, ""),
        ]
    ):
        train(*data(folder, draw), *words.split(), name=f"runs/{number}")
    assert {section.dataset: section.table["runs"].to_dict() for section in analyse(tmp_path / "runs").sections} == {
        "train (a/train.npz)": {"mlp (optimizer.lr=0.01)": 2, "mlp (optimizer.lr=0.5)": 1},
        "train (b/train.npz, version 2)": {"mlp": 1},
        "train (b/train.npz, version 3)": {"mlp": 1},
    }


def test_a_diverged_run_is_never_the_smoothest(runs):
    for seed, status in enumerate(("diverged", "finished")):
        folder = RunFolder(runs / f"a{seed}")
        folder.write_summary(folder.summary() | {"status": status, "stability/loss_roughness": 0.0})
        folder = RunFolder(runs / f"b{seed}")
        folder.write_summary(folder.summary() | {"name": "rough", "stability/loss_roughness": 0.5})
    text = analyse(runs).sections[0].stability_verdict
    assert text.startswith("rough has") and "spectral_gnn diverged" in text


def test_exports_of_data_sets_in_any_script_are_kept_apart(runs):
    names = ["данные", "数据", "a/b", "A B"]
    for name, run in zip(names, ("a0", "a1", "b0", "b1"), strict=True):
        folder = RunFolder(runs / run)
        folder.write_summary(folder.summary() | {"dataset": name, "name": "[x]<"})
    analysis = analyse(runs)
    sections = [replace(s, charts={"": s.charts["Learning curves"][:1]}) for s in analysis.sections[:4]]
    export_figures(replace(analysis, sections=sections), runs / "figures")
    tables = sorted(runs.glob("figures/*-scores.tex"))
    assert [path.name[:-11] for path in tables] == ["A_B_2", "a_b", "данные", "数据"]
    assert len(list(runs.glob("figures/*.pdf"))) == 4 and "\n{[}x{]}\\textless{} &" in tables[0].read_text()
