"""How a layer tells the stability probe what happened inside it.

In its forward pass, a layer calls `report`. If that needs values which it would not otherwise form, it first asks
`is_observed`. A layer with a learned non-linearity also has a method `activation_shape`. So the probe needs to know
no layer's class, and no hook on an inner module.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol, runtime_checkable

from torch import Tensor, nn

from nonlinlab.linalg.segments import Membership


class Decomposition(NamedTuple):
    """The [nodes, H] matrix whose spectrum the layer acted on, and its output if that depends on a choice of signs."""

    matrix: Tensor
    batch: Membership = None
    signed_output: Tensor | None = None


class Gates(NamedTuple):
    """The factors f(x − κ) by which the layer multiplied its vectors, and the mean of κ."""

    values: Tensor
    kappa: float = 0.0


class Leverages(NamedTuple):
    """The diagonal of each channel's UUᵀ, for the links that join the nodes `ends`, and for the nodes.

    `inflation` is BᵢᵢGᵢᵢ for each node and channel, with B = MᵀM and G its inverse.
    """

    ends: Tensor
    of_links: Tensor
    of_nodes: Tensor
    inflation: Tensor


class ActivationShape(NamedTuple):
    """A non-linearity as a curve: its `gain` at the points `x` of the quantity `axis`."""

    axis: str
    x: Tensor
    gain: Tensor


@runtime_checkable
class HasActivationShape(Protocol):
    def activation_shape(self, like: Tensor) -> ActivationShape:
        """The curve, computed in the type and on the device of `like`."""


Report = Decomposition | Gates | Leverages

# The ids of the layers listened to, and their reports. Kept apart, so that no copy of a model takes them along.
_listeners: list[tuple[set[int], list[Report]]] = []


def is_observed(layer: nn.Module) -> bool:
    return any(id(layer) in layers for layers, _ in _listeners)


def report(layer: nn.Module, finding: Report) -> None:
    for layers, reports in _listeners:
        if id(layer) in layers:
            reports.append(finding)


@contextmanager
def listening(model: nn.Module) -> Iterator[list[Report]]:
    """What the model's layers report meanwhile, in the order of their calls."""
    listener: tuple[set[int], list[Report]] = set(map(id, model.modules())), []
    _listeners.append(listener)
    try:
        yield listener[1]
    finally:
        _listeners[:] = [other for other in _listeners if other is not listener]
