"""`nonlinlab report`."""

from argparse import Namespace
from pathlib import Path

from nonlinlab.cli.arguments import Words
from nonlinlab.errors import UserError
from nonlinlab.runs.outputs import require_free


def run(arguments: Namespace) -> int:
    words = Words(arguments.overrides)
    export, metric, output = words.flag("export"), words.text("metric"), words.path("output")
    overwrite = words.flag("overwrite")
    if len(words.rest) != 1 or not Path(words.rest[0]).expanduser().is_dir():
        raise UserError(f"Give one existing folder, not: {' '.join(words.rest) or 'none'}.")
    if output and output.suffix.lower() != ".html":
        raise UserError("output must end in .html.")
    from nonlinlab.reports.analysis import analyse
    from nonlinlab.reports.page import is_report, write_page

    folder = Path(words.rest[0]).expanduser().absolute()
    output = output or folder / "report.html"
    require_free(output, overwrite or is_report(output))
    analysis = analyse(folder, metric)
    write_page(analysis, output)
    for section in analysis.sections:
        print(f"{section.dataset}: {section.verdict}")
    print(f"Report: {output}")
    if export:
        from nonlinlab.reports.export import export_figures

        export_figures(analysis, output.parent / "figures")
        print(f"Figures and LaTeX tables: {output.parent / 'figures'}")
    return 0
