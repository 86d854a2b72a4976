"""How a run is called, what it read, and how it ended."""

import signal
from pathlib import Path
from typing import Any

from nonlinlab.errors import UserError
from nonlinlab.files.folds import holds_folds

NOT_TAKEN = "read/model"  # the one such line that is not about the data alone
_EXIT_CODES = {"finished": 0, "diverged": 3}


def run_title(config: dict[str, Any]) -> str:
    data = config["data"]
    folded = data.get("fold") or data.get("folds") or holds_folds(Path(str(data.get("split"))))
    return f"{config['name']}-seed{config['seed']}" + (f"-fold{data.get('fold', 0)}" if folded else "")


def what_was_read(summary: dict[str, Any]) -> str:
    """The `read/` lines of a summary. A control character from the user's file does not reach the terminal."""
    lines = [f"{key[5:].capitalize():<10}{line}" for key, line in summary.items() if key.startswith("read/")]
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)


def failure(error: BaseException) -> dict[str, Any]:
    """`refused` marks a mistake in the config or the data."""
    if isinstance(error, UserError):
        return {"status": "failed", "error": str(error), "refused": True}
    return {"status": "failed", "error": f"{type(error).__name__}: {error}"}


def exit_code(summary: dict[str, Any]) -> int:
    if summary["status"] == "interrupted":
        return 128 + (summary.get("signal") or signal.SIGTERM)
    return 2 if summary.get("refused") else _EXIT_CODES.get(summary["status"], 1)
