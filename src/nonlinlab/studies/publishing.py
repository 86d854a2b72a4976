"""What a study leaves behind: tables, the report, and a W&B run that holds both."""

from pathlib import Path
from typing import Any

from nonlinlab.config import Config, from_stored
from nonlinlab.config.schema import WandbConfig
from nonlinlab.reports.analysis import Analysis, analyse
from nonlinlab.reports.page import write_page
from nonlinlab.reports.rendering import plotly_figure
from nonlinlab.reports.tables import write_tables
from nonlinlab.runs.files import distinct_slugs
from nonlinlab.training.wandb_run import WandbRun


def publish(folder: Path, config: Config) -> Analysis:
    analysis = analyse(folder)
    write_tables(analysis, folder)
    write_page(analysis, folder / "report.html")

    def media(wandb: Any) -> dict[str, Any]:
        logged, slugs = {}, distinct_slugs(section.dataset for section in analysis.sections)
        for section in analysis.sections:
            prefix = slugs[section.dataset]  # W&B makes a file's path of each key
            logged[f"{prefix}/table"] = wandb.Table(dataframe=section.table.reset_index())
            logged |= {f"{prefix}/{c.title}": wandb.Plotly(plotly_figure(c)) for c in section.charts["Learning curves"]}
        return logged

    group, logger = config["group"] or folder.name, from_stored(config).logger
    if isinstance(logger, WandbConfig):
        run = WandbRun(logger, folder, nested=True, name=f"{group}-summary", group=group, job_type=analysis.kind)
        run.log_media(media)
        run.finish({f"{section.dataset}/verdict": section.verdict for section in analysis.sections}, exit_code=0)
    return analysis
