"""How far a model is from the symmetry of its data, and how it answers a small change of input."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from nonlinlab.data import Batch, Spec
from nonlinlab.nn.equivariant.unitary import haar_unitary, rotate_randomly

Moved = tuple[Batch, Tensor]
"""A moved batch, and the output that a symmetric model gives for it."""


def relative_distance(actual: Tensor, expected: Tensor) -> float:
    """‖actual − expected‖ / ‖expected‖. A NaN anywhere gives NaN."""
    wide = torch.promote_types(expected.dtype, torch.float64)
    distance = torch.linalg.vector_norm(actual.to(wide) - expected.to(wide))
    return 0.0 if distance == 0 else float(distance / torch.linalg.vector_norm(expected.to(wide)))


@torch.no_grad()
def symmetry_error(model: nn.Module, batch: Batch, spec: Spec, output: Tensor | None = None, seed: int = 0) -> float:
    """The relative change of the output under renumbered nodes, Haar-random unitaries, or rigid motions."""
    output = batch.through(model) if output is None else output
    move = {"graphs": _renumber, "nodes": _renumber, "vectors": _rotate, "molecules": _move_rigidly}[spec.domain]
    moved, expected = move(batch, output, torch.Generator().manual_seed(seed))
    return relative_distance(moved.through(model), expected)


@torch.no_grad()
def input_gain(model: nn.Module, batch: Batch, spec: Spec, output: Tensor, size: float = 1e-3) -> float:
    """‖Δoutput‖ / ‖Δinput‖ in scaled units, for Gaussian noise of `size` in each entry."""
    noise = size * torch.randn(batch.x.shape, dtype=batch.x.dtype, generator=torch.Generator().manual_seed(0))
    moved = batch.x + (noise * torch.tensor(spec.input_scale)).to(batch.x)
    change = (replace(batch, x=moved).through(model) - output).cpu() / torch.tensor(spec.output_scale)
    return float(change.norm() / noise.norm())


def _renumber(batch: Batch, output: Tensor, generator: torch.Generator) -> Moved:
    device, context = batch.x.device, batch.context
    shuffled = torch.randperm(len(batch.x), generator=generator).to(device)
    old_of_new = shuffled[context["batch"].index[shuffled].argsort(stable=True)]
    new_of_old = old_of_new.argsort()
    # Edges are listed by their new numbers, as a file would have them, so sums run in another order.
    edges = new_of_old[context["edge_index"]]
    order, weights = edges[0].argsort(stable=True), context["edge_weight"]
    context = context | {"edge_index": edges[:, order], "edge_weight": None if weights is None else weights[order]}
    rows = None if batch.rows is None else new_of_old[batch.rows]
    return replace(batch, x=batch.x[old_of_new], context=context, rows=rows), output


def _rotate(batch: Batch, output: Tensor, generator: torch.Generator) -> Moved:
    if output.ndim == 2:  # classes or scalars
        return replace(batch, x=rotate_randomly(batch.x, generator)), output
    channels = batch.x.shape[2]
    both = rotate_randomly(torch.cat([batch.x, output], 2), generator)
    return replace(batch, x=both[..., :channels]), both[..., channels:]


def _move_rigidly(batch: Batch, output: Tensor, generator: torch.Generator) -> Moved:
    u = haar_unitary(len(batch.x), 3, batch.x.dtype, generator).to(batch.x.device)
    shift = torch.randn(len(batch.x), 1, 3, generator=generator).to(batch.x)
    return replace(batch, x=batch.x @ u + shift), output.to(u.dtype) @ u
