"""`nonlinlab report`."""

from argparse import Namespace
from pathlib import Path

from nonlinlab.cli.arguments import Words
from nonlinlab.errors import UserError


def run(arguments: Namespace) -> int:
    words = Words(arguments.overrides)
    export, metric, output = words.flag("export"), words.text("metric"), words.path("output")
    if len(words.rest) != 1 or not Path(words.rest[0]).is_dir():
        raise UserError(f"Give one existing folder, not: {' '.join(words.rest) or 'none'}.")
    if output and output.suffix.lower() != ".html":
        raise UserError("output must end in .html.")
    from nonlinlab.reports.analysis import analyse
    from nonlinlab.reports.page import write_page

    folder = Path(words.rest[0]).absolute()
    analysis, output = analyse(folder, metric), output or folder / "report.html"
    write_page(analysis, output)
    for section in analysis.sections:
        print(f"{section.dataset}: {section.verdict}")
    print(f"Report: {output}")
    if export:
        from nonlinlab.reports.export import export_figures

        export_figures(analysis, output.parent / "figures")
        print(f"Figures and LaTeX tables: {output.parent / 'figures'}")
    return 0
