"""An analysis as tables: stored in full, and formatted for reading."""

from functools import partial
from pathlib import Path

import pandas as pd

from nonlinlab.reports.analysis import Analysis, Section
from nonlinlab.reports.charts import STABILITY
from nonlinlab.reports.verdicts import interval, number
from nonlinlab.runs.files import table_text, write_atomically
from nonlinlab.runs.keys import SCORES

_MOST_DIFFERENCES_SHOWN = 28


def write_tables(analysis: Analysis, folder: Path) -> None:
    """`model` is the variant's name in all three; in results.csv, `architecture` is the model config behind it."""
    runs = analysis.runs.rename(columns={"model": "architecture", "name": "model"})
    runs = runs.drop(columns=[key for key in runs if key.startswith("read/")])
    runs = runs.assign(path=[path.relative_to(folder).as_posix() for path in runs["path"]])
    leading = ["model", "seed", "fold", "status"]
    tables = {
        "results": [runs.reindex(columns=[*leading, *(key for key in runs if key not in leading)])],
        "table": [s.table.reset_index().assign(dataset=s.dataset, metric=s.metric) for s in analysis.sections],
        "differences": [s.differences.assign(dataset=s.dataset, metric=s.metric) for s in analysis.sections],
    }
    for name, parts in tables.items():
        records = [row for part in parts for row in part.astype(object).where(part.notna(), None).to_dict("records")]
        if records:
            write_atomically(folder / f"{name}.csv", table_text(records))


def readable(section: Section) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The scores, and the medians of the stability metrics."""
    table = section.table.reset_index()
    beside = [key for key in table if key.startswith(("test/", "val/"))]
    scores = pd.DataFrame(
        {
            "Model": table["model"],
            "Mean": table["mean"].map(number),
            "95% interval": list(map(interval, table["low"], table["high"])),
            **({"Seed spread": table["seed_spread"].map(number)} if table["seed_spread"].notna().any() else {}),
            "Worst": table["worst"].astype(float).map(number),
            **{SCORES[key.split("/")[1]].title: table[key].map(number) for key in beside},
            "Runs": table["runs"],
            "Diverged": table["diverged"],
            **({"Unscored": table["unscored"]} if table["unscored"].any() else {}),
            "Parameters": table["parameters"].map(partial(number, style=",.0f")),
            "Seconds": table["seconds"].map(partial(number, style=".1f")),
        }
    )
    stability = {title: table[key].map(number) for key, title in STABILITY.items()}
    return scores, pd.DataFrame({"Model": table["model"], **stability})


def readable_differences(section: Section) -> pd.DataFrame:
    """With many variants, the pairs with the best one."""
    pairs = section.differences
    if len(pairs) > _MOST_DIFFERENCES_SHOWN:
        pairs = pairs[pairs["first"] == section.table.index[0]]
    return pd.DataFrame(
        {
            "Pair": [f"{a} − {b}" for a, b in zip(pairs["first"], pairs["second"], strict=True)],
            "Difference": [number(value) for value in pairs["difference"]],
            "95% interval": list(map(interval, pairs["low"], pairs["high"])),
            "Corrected p": [number(float(f"{p:.2g}")) for p in pairs["p"]],
            "Finding": [
                "not tested" if pd.isna(c) else "clear" if c else "no clear difference" for c in pairs["clear"]
            ],
        }
    )
