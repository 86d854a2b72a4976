"""Results in the terminal. Nothing printed is read as markup."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from nonlinlab.runs import Summary

_SHOWN = (
    "status", "error", "note", "epochs", "best_epoch", "parameters", "samples", "left_out", "seen_in_training",
    "val/loss", "test/", "unseen/", "unchecked/", "reference/",
    "stability/loss_roughness", "stability/grad_norm_max", "stability/symmetry_error",
)  # fmt: skip


def print_table(header: Sequence[str] | None, rows: Iterable[Sequence[Any]]) -> None:
    table = Table(*header or (), box=box.SIMPLE_HEAD, show_header=header is not None)
    for row in rows:
        table.add_row(*(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row))
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def print_summary(summary: Summary) -> None:
    shown = [(key, value) for start in _SHOWN for key, value in summary.items() if key.startswith(start)]
    print_table(None, [(key, value) for key, value in shown if value is not None])
