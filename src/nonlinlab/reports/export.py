"""Figures as PNG and PDF, and tables as LaTeX, for a paper."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from nonlinlab.reports.analysis import Analysis
from nonlinlab.reports.charts import Chart
from nonlinlab.reports.rendering import colour_of
from nonlinlab.reports.tables import readable
from nonlinlab.runs.files import distinct_slugs

# pandas' own escaping misses those that the default font encoding prints as other signs.
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "–": "--"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "''", "\n": " ", "\r": " "}
    | {mark: f"{{{mark}}}" for mark in "[]*-`"}  # after a row's end [ and * are syntax, and -- or !` make ligatures
)


def export_figures(analysis: Analysis, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    slugs = distinct_slugs([*["sweep"] * bool(analysis.search), *(section.dataset for section in analysis.sections)])
    charts = [("sweep", chart) for chart in analysis.search]
    for section in analysis.sections:
        charts += [(slugs[section.dataset].lower(), chart) for group in section.charts.values() for chart in group]
        for name, table in zip(("scores", "stability"), readable(section), strict=True):
            style = table.style.hide().format({"Model": _latex}).format_index(_latex, axis=1)
            latex = style.to_latex(hrules=True, column_format="l" + "r" * (table.shape[1] - 1))
            (folder / f"{slugs[section.dataset]}-{name}.tex").write_text(latex, "utf-8")
    titles = distinct_slugs(chart.title for _, chart in charts)
    # Dollar signs in a name are not mathematics, and journals want fonts that are embedded as text.
    with matplotlib.rc_context({"text.parse_math": False, "pdf.fonttype": 42}):
        for prefix, chart in charts:
            figure = _draw(chart)
            for suffix in ("png", "pdf"):
                figure.savefig(folder / f"{prefix}-{titles[chart.title].lower()}.{suffix}", dpi=150)


def _latex(text: str) -> str:
    return text.translate(_LATEX)


def _draw(chart: Chart) -> Figure:
    figure = Figure(figsize=(5.5, 3.6), layout="constrained")
    axes = figure.subplots()
    for series in chart.series:
        colour = colour_of(series)
        if series.band:
            axes.fill_between(series.x, *series.band, color=colour, alpha=0.18, linewidth=0)
        if series.style == "bars":
            axes.barh(series.x, series.y, color=colour)
        elif chart.horizontal:
            axes.scatter(series.y, series.x, color=colour, alpha=0.6)
        else:
            axes.plot(series.x, series.y, "o" if series.style == "points" else "-", color=colour, label=series.name)
    if chart.decades > 1:
        (axes.set_xscale if chart.horizontal else axes.set_yscale)("log")
        values = axes.xaxis if chart.horizontal else axes.yaxis
        values.set_major_formatter("{x:g}")
        values.set_minor_formatter("")
        if chart.decades < 3:
            values.set_major_locator(LogLocator(subs=(1, 2, 5)))
    if chart.horizontal:
        axes.set_xlabel(chart.y_label)
        axes.invert_yaxis()
    else:
        axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
        axes.legend(frameon=False, fontsize="small")
    axes.set_title(chart.title)
    axes.spines[["top", "right"]].set_visible(False)
    return figure
