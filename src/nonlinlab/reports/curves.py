"""A run's `curves.png`."""

import io
import math

from matplotlib.figure import Figure

from nonlinlab.runs import Row
from nonlinlab.runs.keys import SCORES


def draw_run_curves(history: list[Row], best_epoch: int | None) -> bytes:
    logged = {key for row in history for key in row}
    score = next((name for name in SCORES if {f"train/{name}", f"val/{name}"} & logged), "loss")
    panels = {
        "Loss": {"training": "train/loss", "validation": "val/loss"},
        SCORES[score].title: {"training": f"train/{score}", "validation": f"val/{score}"},
        "Gradient norm": {"mean": "stability/grad_norm_mean", "maximum": "stability/grad_norm_max"},
    }
    figure = Figure(figsize=(11, 3.2))
    figure.subplots_adjust(left=0.06, right=0.985, bottom=0.16, top=0.83, wspace=0.25)
    for axes, (title, lines) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        drawn: list[float] = []
        for number, (label, key) in enumerate(lines.items()):
            rows = [row for row in history if math.isfinite(row.get(key, math.nan))]
            drawn += (values := [row[key] for row in rows])
            style = {"color": f"C{number}", "marker": "." if len(rows) < 20 else ""}
            axes.plot([row["epoch"] for row in rows], values, label=label if key in logged else None, **style)
        if best_epoch is not None:
            axes.axvline(best_epoch, color="grey", linestyle=":", label="kept epoch")
        axes.locator_params(nbins=5)  # drawing ticks is most of the time taken
        if drawn and 0 < 30 * min(drawn) < max(drawn):
            axes.semilogy()
            axes.minorticks_off()
            axes.yaxis.set_major_formatter("{x:g}")  # the default starts a TeX parser, which takes longer than the rest
        axes.set_title(title, y=1.1)
        axes.set_xlabel("Epoch")
        axes.legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 0.98), fontsize="small")
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=100, pil_kwargs={"compress_level": 1})
    return image.getvalue()
