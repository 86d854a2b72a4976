"""How far a model is from the symmetry of its data, and how it answers a small change of input."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from nonlinlab.data import Batch, Spec
from nonlinlab.data.batch import MAIN, outputs_of
from nonlinlab.linalg.segments import graph_index
from nonlinlab.nn.equivariant.unitary import haar_unitary, rotate_randomly

_OF_EDGES = ("edge_weight", "edge_attr")
_OF_NODES = ("x", "walks", "ranks")
_OF_FRAMES = ("numbers", "cell", "pbc", "neighbours")
_KNOWN = {"batch", "edge_index", "graph_attr", "scalars", "noise_power", *_OF_FRAMES, *_OF_NODES, *_OF_EDGES}

Moved = tuple[Batch, Tensor]
"""A moved batch, and the output that a symmetric model gives for it."""


def relative_distance(actual: Tensor, expected: Tensor) -> float:
    """‖actual − expected‖ / ‖expected‖. A NaN anywhere gives NaN."""
    wide = torch.promote_types(expected.dtype, torch.float64)
    distance = torch.linalg.vector_norm(actual.to(wide) - expected.to(wide))
    return 0.0 if distance == 0 else float(distance / torch.linalg.vector_norm(expected.to(wide)))


def has_known_symmetry(batch: Batch, spec: Spec) -> bool:
    """Of an input that a user has added, it is not known how it moves with the others."""
    return spec.domain in _MOVES and batch.inputs.keys() <= _KNOWN


@torch.no_grad()
def symmetry_error(model: nn.Module, batch: Batch, spec: Spec, output: Tensor | None = None, seed: int = 0) -> float:
    """The relative change of the output under renumbered nodes, Haar-random unitaries, or rigid motions."""
    output = outputs_of(model, batch)[MAIN] if output is None else output
    moved, expected = _MOVES[spec.domain](batch, output, torch.Generator().manual_seed(seed))
    return relative_distance(outputs_of(model, moved)[MAIN], expected)


@torch.no_grad()
def input_gain(model: nn.Module, batch: Batch, spec: Spec, output: Tensor, size: float = 1e-3) -> float:
    """‖Δoutput‖ / ‖Δinput‖ in scaled units, for Gaussian noise of `size` in each entry."""
    noise = size * torch.randn(batch.x.shape, dtype=batch.x.dtype, generator=torch.Generator().manual_seed(0))
    moved = batch.x + (noise * torch.tensor(spec.input_scale)).to(batch.x)
    change = (outputs_of(model, batch.with_inputs(x=moved))[MAIN] - output).cpu() / torch.tensor(spec.output_scale)
    return float(change.norm() / noise.norm())


def _renumber(batch: Batch, output: Tensor, generator: torch.Generator) -> Moved:
    shuffled = torch.randperm(len(batch.x), generator=generator).to(batch.x.device)
    old_of_new = shuffled[graph_index(batch.x, batch.inputs.get("batch"))[0][shuffled].argsort(stable=True)]
    new_of_old = old_of_new.argsort()
    # Edges are listed by their new numbers, as a file would have them, so sums run in another order.
    edges = new_of_old[batch.inputs["edge_index"]]
    order = edges[0].argsort(stable=True)
    of_edges = {name: batch.inputs[name][order] for name in _OF_EDGES if batch.inputs.get(name) is not None}
    of_nodes = {name: batch.inputs[name][old_of_new] for name in _OF_NODES if name in batch.inputs}
    moved = batch.with_inputs(edge_index=edges[:, order], **of_nodes, **of_edges)
    return replace(moved, rows=None if batch.rows is None else new_of_old[batch.rows]), output


def _rotate(batch: Batch, output: Tensor, generator: torch.Generator) -> Moved:
    if output.ndim == 2:  # classes or scalars
        return batch.with_inputs(x=rotate_randomly(batch.x, generator)), output
    channels = batch.x.shape[2]
    both = rotate_randomly(torch.cat([batch.x, output], 2), generator)
    return batch.with_inputs(x=both[..., :channels]), both[..., channels:]


def _move_rigidly(batch: Batch, output: Tensor, generator: torch.Generator) -> Moved:
    u, owners = haar_unitary(batch.size, 3, batch.x.dtype, generator).to(batch.x.device), batch.inputs["batch"].index
    shift = torch.randn(batch.size, 3, generator=generator).to(batch.x)
    x, forces = ((rows.to(u.dtype)[:, None] @ u[owners])[:, 0] for rows in (batch.x, output))
    cell = {"cell": batch.inputs["cell"] @ u} if "cell" in batch.inputs else {}
    return batch.with_inputs(x=x + shift[owners], **cell), forces


_MOVES = {"graphs": _renumber, "nodes": _renumber, "vectors": _rotate, "molecules": _move_rigidly}
