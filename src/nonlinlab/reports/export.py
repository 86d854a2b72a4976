"""Figures as PNG and PDF, and tables as LaTeX, for a paper."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from nonlinlab.reports.analysis import Analysis
from nonlinlab.reports.charts import Chart
from nonlinlab.reports.rendering import colour_of
from nonlinlab.reports.tables import readable
from nonlinlab.runs.files import slug


def export_figures(analysis: Analysis, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    charts = {f"sweep-{chart.title}": chart for chart in analysis.search}
    for section in analysis.sections:
        charts |= {f"{section.dataset}-{chart.title}": chart for group in section.charts.values() for chart in group}
        for name, table in zip(("scores", "stability"), readable(section), strict=True):
            style = table.style.hide().format(escape="latex").format_index(escape="latex", axis=1)
            latex = style.to_latex(hrules=True, column_format="l" + "r" * (table.shape[1] - 1))
            (folder / f"{slug(section.dataset)}-{name}.tex").write_text(latex, "utf-8")
    # Dollar signs in a name are not mathematics, and journals want fonts that are embedded as text.
    with matplotlib.rc_context({"text.parse_math": False, "pdf.fonttype": 42}):
        for name, chart in charts.items():
            figure = _draw(chart)
            for suffix in ("png", "pdf"):
                figure.savefig(folder / f"{slug(name.lower().replace(',', ''))}.{suffix}", dpi=150)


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
