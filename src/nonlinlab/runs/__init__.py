"""The run folder, which is the record of a run. Nothing here imports torch."""

from nonlinlab.runs.folder import FORMAT_VERSION, Row, RunFolder, Summary
from nonlinlab.runs.keys import higher_is_better

__all__ = ["FORMAT_VERSION", "Row", "RunFolder", "Summary", "higher_is_better"]
