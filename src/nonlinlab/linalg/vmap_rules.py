"""How `torch.vmap` maps an operator. A rule gives the results, and the axis of each that is mapped."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Axes = tuple[int | None, ...]


def as_more_graphs(operator: Callable[..., Any], info: Any, axes: Axes, ptr: Tensor, *inputs: Any) -> tuple[Any, int]:
    """One call on all samples' graphs, for tensors that have a row for each node or each graph, or are scalars."""
    pairs, count = list(zip(inputs, axes[1:], strict=True)), info.batch_size
    scalar_varies = any(axis is not None and value.ndim == 1 for value, axis in pairs)
    if axes[0] is not None or scalar_varies:
        return one_by_one(operator, info, axes, ptr, *inputs)
    starts = ptr[:-1] + ptr[-1] * torch.arange(count, device=ptr.device)[:, None]
    output = operator(torch.cat([starts.flatten(), count * ptr[-1:]]), *(_joined(*pair, count) for pair in pairs))
    if isinstance(output, Tensor):
        return output.unflatten(0, (count, -1)), 0
    return tuple(part.unflatten(0, (count, -1)) for part in output), 0


def as_more_columns(operator: Callable[..., Any], info: Any, axes: Axes, x: Tensor, *inputs: Any) -> tuple[Any, int]:
    """One call on all samples' columns side by side, for an operator that treats each column of x alike."""
    if axes[0] is None or any(axis is not None for axis in axes[1:]):
        return one_by_one(operator, info, axes, x, *inputs)
    x = x.movedim(axes[0], 1)
    return operator(x.flatten(1), *inputs).view(x.shape), 1


def one_by_one(operator: Callable[..., Any], info: Any, axes: Axes, *inputs: Any) -> tuple[Any, int]:
    outputs = [
        operator(*(value if axis is None else value.select(axis, i) for value, axis in zip(inputs, axes, strict=True)))
        for i in range(info.batch_size)
    ]
    if isinstance(outputs[0], Tensor):
        return torch.stack(outputs), 0
    return tuple(torch.stack(parts) for parts in zip(*outputs, strict=True)), 0


def _joined(value: Any, axis: int | None, count: int) -> Any:
    """The samples' rows one after another. What is not mapped is repeated, unless it is a scalar."""
    if not isinstance(value, Tensor) or value.ndim == 0:
        return value
    return (value.expand(count, *value.shape) if axis is None else value.movedim(axis, 0)).flatten(0, 1)
