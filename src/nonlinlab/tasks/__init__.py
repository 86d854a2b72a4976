"""For each kind of problem: its loss, scores and classical references."""

from nonlinlab.data import Spec
from nonlinlab.tasks.beamforming import Beamforming
from nonlinlab.tasks.classification import Classification
from nonlinlab.tasks.regression import ForceRegression, ScalarRegression, VectorRegression
from nonlinlab.tasks.task import Task

__all__ = ["Task", "task_for"]

_TASKS: dict[str, type[Task]] = {
    "classes": Classification,
    "scalars": ScalarRegression,
    "vectors": VectorRegression,
    "forces": ForceRegression,
    "precoders": Beamforming,
}


def task_for(spec: Spec) -> Task:
    return _TASKS[spec.target](spec)
