"""The files of one run."""

import csv
import json
import math
from pathlib import Path
from typing import Any

import yaml

from nonlinlab.errors import UserError
from nonlinlab.runs.files import csv_text, table_text, write_atomically

FORMAT_VERSION = 2  # of run folders, checkpoints and studies
STUDY_FILE = "study.json"  # in the folder of a grid, comparison or sweep

Row = dict[str, float]
Summary = dict[str, Any]


def require_known_format(version: object, path: Path) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise UserError(f"{path} has format version {version}; this nonlinlab reads versions 1 to {FORMAT_VERSION}.")


def read_record(path: Path) -> dict[str, Any]:
    """A versioned JSON file."""
    try:
        record = json.loads(path.read_text("utf-8"))
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}") from None
    require_known_format(record.get("format_version"), path)
    return record


def json_safe(record: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN."""
    return {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in record.items()}


def write_record(path: Path, record: dict[str, Any]) -> None:
    write_atomically(path, json.dumps(json_safe(record) | {"format_version": FORMAT_VERSION}, indent=1) + "\n")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_path, self.summary_path = path / "config.yaml", path / "summary.json"
        self.metrics_path, self.curves_path = path / "metrics.csv", path / "curves.png"
        self.best_path, self.last_path = path / "checkpoints/best.ckpt", path / "checkpoints/last.ckpt"
        self.shapes_path = path / "activations.json"
        self.curve_path = path / "curve.json"
        self._header: list[str] = []

    def holds_run(self) -> bool:
        files = (self.config_path, self.summary_path, self.metrics_path, self.curves_path, self.last_path.parent)
        return any(file.exists() for file in files)

    def config(self) -> dict[str, Any]:
        if not self.config_path.is_file():
            raise UserError(f"{self.path} holds no run: it has no config.yaml.")
        try:
            return yaml.load(self.config_path.read_text("utf-8"), yaml.CSafeLoader)
        except yaml.YAMLError as error:
            raise UserError(f"{self.config_path} is damaged: {error}") from None

    def write_config(self, config: dict[str, Any]) -> None:
        write_atomically(self.config_path, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))

    def summary(self) -> Summary:
        return read_record(self.summary_path) if self.summary_path.exists() else {}

    def write_summary(self, summary: Summary) -> None:
        write_record(self.summary_path, summary)

    def metrics(self) -> list[Row]:
        if not self.metrics_path.exists():
            return []
        whole_lines = self.metrics_path.read_text("utf-8").split("\n")[:-1]  # a kill may have cut the last
        return [{key: float(cell) for key, cell in row.items() if cell} for row in csv.DictReader(whole_lines)]

    def write_metrics(self, history: list[Row]) -> None:
        self._header = list(dict.fromkeys(key for row in history for key in row))
        write_atomically(self.metrics_path, table_text(history) if history else "epoch\n")

    def append_metrics(self, history: list[Row]) -> None:
        """Add the last row of `history`."""
        if not history[-1].keys() <= set(self._header):
            self.write_metrics(history)
            return
        with self.metrics_path.open("a", encoding="utf-8") as file:
            file.write(csv_text([[history[-1].get(key) for key in self._header]]))
