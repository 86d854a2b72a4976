import shutil

import pytest
from helpers import FEW, lacking
from playwright.sync_api import sync_playwright

from nonlinlab.cli import main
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
