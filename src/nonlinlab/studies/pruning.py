"""Median pruning. A trial reads the medians from a file, so only the sweep's own process opens its storage."""

import json
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nonlinlab.runs import Row
from nonlinlab.runs.files import write_atomically

MEDIANS_FILE = ".medians.json"  # in the sweep's folder
_CHECKS = 10  # in a full run
_LEAST_TRIALS = 5  # that have finished, before any is pruned

Curve = dict[int, float]
"""The best score so far, by the number of epochs at each check."""


@dataclass(frozen=True)
class MedianPruner:
    medians: Path
    objective: str
    maximise: bool
    epochs: int

    def __call__(self, history: list[Row]) -> bool:
        """Called in the worker after each epoch: is the best score so far worse than the median trial's?"""
        score = self._score_at_check(history)
        if score is None:
            return False
        try:
            median = json.loads(self.medians.read_text("utf-8")).get(str(len(history)))
        except OSError:  # on NFS, a file that is replaced while it is read
            return False
        return median is not None and (score < median if self.maximise else score > median)

    def curve(self, history: list[Row]) -> Curve:
        scores = {n: self._score_at_check(history[:n]) for n in range(self._interval, len(history) + 1, self._interval)}
        return {epochs: score for epochs, score in scores.items() if score is not None}

    def learn_from(self, finished: Sequence[Curve]) -> None:
        scores = defaultdict(list)
        for curve in finished if len(finished) >= _LEAST_TRIALS else ():
            for epochs, score in curve.items():
                scores[epochs].append(score)
        write_atomically(self.medians, json.dumps({epochs: statistics.median(of) for epochs, of in scores.items()}))

    @property
    def _interval(self) -> int:
        return -(-self.epochs // _CHECKS)

    def _score_at_check(self, history: list[Row]) -> float | None:
        # The first fifth says little, and the last epoch has nothing left to save.
        if len(history) % self._interval or not self.epochs / 5 <= len(history) < self.epochs:
            return None
        values = (row[self.objective] for row in history if self.objective in row)
        return (max if self.maximise else min)(values, default=None)
