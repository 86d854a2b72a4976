"""How a run is called, and how it ended."""

import signal
from typing import Any

_EXIT_CODES = {"finished": 0, "diverged": 3}


def run_title(config: dict[str, Any]) -> str:
    data = config["data"]
    folded = data["fold"] or data["folds"] or str(data.get("split")).lower().endswith(".json")
    return f"{config['name']}-seed{config['seed']}" + (f"-fold{data['fold']}" if folded else "")


def exit_code(summary: dict[str, Any]) -> int:
    if summary["status"] == "interrupted":
        return 128 + (summary.get("signal") or signal.SIGTERM)
    return _EXIT_CODES.get(summary["status"], 1)
