"""The report: one HTML file that needs no network."""

from importlib.resources import files
from pathlib import Path

import jinja2

from nonlinlab.reports.analysis import Analysis
from nonlinlab.reports.charts import MOST_VARIANTS
from nonlinlab.reports.rendering import plotly_spec
from nonlinlab.reports.tables import readable, readable_differences
from nonlinlab.reports.verdicts import number
from nonlinlab.runs.files import write_atomically


def is_report(path: Path) -> bool:
    """Whether the file is such a page, which can be made again at any time."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return "· nonlinlab</title>".encode() in file.read(4096)


def write_page(analysis: Analysis, path: Path) -> None:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("nonlinlab.reports", "."), autoescape=True)
    unfinished = analysis.runs.loc[analysis.runs["status"] != "finished", ["path", "status", "error"]].fillna("")
    unfinished["path"] = [folder.name for folder in unfinished["path"]]
    page = environment.get_template("page.html").render(
        analysis=analysis,
        unfinished=unfinished.set_axis(["Run", "Status", "Cause"], axis=1),
        most_variants=MOST_VARIANTS,
        readable=readable,
        readable_differences=readable_differences,
        plotly_spec=plotly_spec,
        number=number,
        plotly=(files("plotly") / "package_data/plotly.min.js").read_text("utf-8"),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, page)
