"""The batches of a user's own loaders, and the spec that follows from them."""

from typing import Any

import torch
from torch import Tensor

from nonlinlab.data.batch import MAIN, Batch
from nonlinlab.data.datasets.dataset import EDGE_WEIGHT, Encoding, Spec
from nonlinlab.errors import UserError

_OF_PYG = ("x", "edge_index", "batch", "edge_weight")


def as_batch(given: Any) -> Batch:
    if isinstance(given, Batch):
        return given
    if isinstance(given, tuple | list) and len(given) == 2 and all(isinstance(part, Tensor) for part in given):
        return Batch({"x": given[0]}, {MAIN: _target(given[1])}, len(given[0]))
    if not _is_of_pyg(given):
        raise UserError(
            f"A data module's batch must be a nonlinlab.data.Batch, a batch of PyG graphs or a pair (x, y), "
            f"not a {type(given).__name__}."
        )
    if given.x is None or given.y is None or len(given.y) != given.num_graphs:
        raise UserError(
            "Each PyG graph of a data module needs features x and one row y. For labels on nodes, or graphs without "
            "features, give the data set itself as data.dataset, with data=nodes or data=graphs."
        )
    inputs = {name: given[name] for name in _OF_PYG if name in given}
    return Batch(inputs, {MAIN: _target(given.y)}, given.num_graphs)


def unused_in(given: Any) -> list[str]:
    return sorted({*given.keys()} - {*_OF_PYG, "y", "ptr", "num_nodes"}) if _is_of_pyg(given) else []


def spec_of(first: Batch, targets: Tensor, classes: int) -> Spec:
    """`targets` are those of all training samples. The inputs stay as the data module has scaled them."""
    x, is_graph = first.x, "edge_index" in first.inputs
    inputs: dict[str, Any] = {"domain": "tensors", "in_channels": x.shape[-1]}
    if is_graph:
        inputs |= {"domain": "graphs" if first.rows is None else "nodes"}
        inputs |= {"numeric": [f"x{i}" for i in range(x.shape[-1])]}
        if (weights := first.inputs.get("edge_weight")) is not None and len(weights):
            inputs["bounds"] = {EDGE_WEIGHT: [float(weights.min()), float(weights.max())]}
        widths = {name: first.inputs[name].shape[-1] for name in ("edge_attr", "graph_attr") if name in first.inputs}
        inputs["further"] = {name: _unscaled(name, width) for name, width in widths.items()}
    elif x.ndim == 3:
        inputs |= {"domain": "vectors", "dimension": x.shape[1], "is_complex": x.is_complex() or targets.is_complex()}
    if classes:
        return Spec(target="classes", out_channels=classes, outputs=[str(k) for k in range(classes)], **inputs)
    if targets.ndim == 3:
        lengths = targets.abs().double().square().sum(1).mean(0).sqrt()
        return Spec(target="vectors", out_channels=len(lengths), output_scale=_positive(lengths), **inputs)
    if targets.ndim != 2 or targets.is_complex():
        raise UserError(f"y must hold classes, real scalars or vectors, not {targets.dtype} {list(targets.shape)}.")
    mean = targets.double().nanmean(0)
    if mean.isnan().any():
        raise UserError(f"No training sample has a value in column {int(mean.isnan().nonzero()[0])} of y.")
    return Spec(
        target="scalars",
        out_channels=targets.shape[1],
        outputs=[f"y{k}" for k in range(targets.shape[1])],
        output_shift=mean.tolist(),
        output_scale=_positive((targets - mean).square().nanmean(0).sqrt()),
        **inputs,
    )


def _unscaled(name: str, width: int) -> Encoding:
    names = [f"{name}_{place}" for place in range(width)]
    return Encoding(numeric=names, categories={}, input_shift=[0.0] * width, input_scale=[1.0] * width, constants=[])


def holds_classes(targets: Tensor) -> bool:
    return targets.ndim == 1 and targets.dtype == torch.int64


def _is_of_pyg(given: Any) -> bool:
    return hasattr(given, "num_graphs") and hasattr(given, "edge_index")


def _target(y: Tensor) -> Tensor:
    """Classes as [samples], and scalars as [samples, outputs]."""
    if y.is_floating_point() or y.is_complex():
        return y[:, None] if y.ndim == 1 else y
    if y.shape[1:] not in ((), (1,)):
        raise UserError(f"Whole numbers in y are classes, one for each sample, but y is {list(y.shape)}.")
    return y.long().flatten()


def _positive(scales: Tensor) -> list[float]:
    return torch.where(scales > 0, scales, 1.0).tolist()
