"""A chart for the browser, through Plotly."""

import html
from typing import Any

from nonlinlab.reports.charts import Chart, Series

# Okabe and Ito's colours, which colour-blind readers can tell apart, and three more.
_PALETTE = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#333333",
    "#7b3294",
    "#8c6d31",
    "#999999",
)


def colour_of(series: Series) -> str:
    return _PALETTE[series.colour % len(_PALETTE)]


def _text(value: Any) -> Any:
    """Plotly reads tags and links in labels."""
    return html.escape(value, quote=False) if isinstance(value, str) else value


def plotly_spec(chart: Chart) -> dict[str, Any]:
    traces: list[dict[str, Any]] = []
    for series in chart.series:
        colour, name, x = colour_of(series), _text(series.name), list(map(_text, series.x))
        if series.band:
            outline = {"x": x + x[::-1], "y": series.band[0] + series.band[1][::-1], "fill": "toself", "mode": "none"}
            traces.append(
                outline
                | {"fillcolor": colour, "opacity": 0.18, "hoverinfo": "skip", "showlegend": False, "legendgroup": name}
            )
        trace: dict[str, Any] = {"name": name, "legendgroup": name, "marker": {"color": colour}}
        trace |= {"x": series.y, "y": x, "orientation": "h"} if chart.horizontal else {"x": x, "y": series.y}
        if series.style == "bars":
            trace["type"] = "bar"
        elif chart.horizontal:
            trace |= {"type": "box", "boxpoints": "all", "pointpos": 0, "jitter": 0.5, "line": {"width": 1}}
        else:
            trace["mode"] = "markers" if series.style == "points" or len(x) == 1 else "lines"
            trace |= {"line": {"dash": "dash", "width": 1.5}} if series.style == "dashes" else {}
        traces.append(trace)
    grid = {
        "gridcolor": "#eceff3",
        "zeroline": False,
        "automargin": True,
        "exponentformat": "e",
        "minorloglabels": "complete",
    }
    values = grid | {"title": {"text": _text(chart.y_label)}}
    if chart.decades > 1:
        values |= {"type": "log"} | ({"dtick": "D2"} if chart.decades < 3 else {})
    along = grid | (
        {"type": "category", "autorange": "reversed"} if chart.horizontal else {"title": {"text": _text(chart.x_label)}}
    )
    layout = {
        "xaxis": values if chart.horizontal else along,
        "yaxis": along if chart.horizontal else values,
        "showlegend": not chart.horizontal,
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom", "tracegroupgap": 0},
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "font": {"family": "system-ui, sans-serif", "size": 12},
        "height": 90 + 32 * len({name for series in chart.series for name in series.x}) if chart.horizontal else 320,
    }
    return {"data": traces, "layout": layout}


def plotly_figure(chart: Chart) -> Any:
    from plotly.graph_objects import Figure

    return Figure(plotly_spec(chart))
