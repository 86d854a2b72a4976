"""Checks on constructor arguments, with messages that name the argument."""

from collections.abc import Callable, Collection

from torch import nn

_POINTWISE: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
    "silu": nn.SiLU,
    "gelu": nn.GELU,
    "softplus": nn.Softplus,
    "identity": nn.Identity,
}
POINTWISE_NAMES = tuple(_POINTWISE)


def one_of(argument: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise ValueError(f"{argument} must be one of {', '.join(choices)}, not {value!r}")
    return value


def require_counts(**counts: int) -> None:
    for argument, value in counts.items():
        if not isinstance(value, int) or isinstance(value, bool) or value < 1:
            raise ValueError(f"{argument} must be a positive integer, not {value!r}")


def pointwise(name: str) -> nn.Module:
    return _POINTWISE[one_of("activation", name, _POINTWISE)]()
