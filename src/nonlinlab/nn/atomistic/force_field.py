"""Energies, with forces and stress as their derivatives."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from nonlinlab.files.memory import require_host_memory
from nonlinlab.linalg.indexing import add_rows, take_rows
from nonlinlab.linalg.segments import Segments
from nonlinlab.nn.atomistic.neighbours import Neighbours, find_neighbours

_ELEMENTS = 119
_UNCHECKED_BYTES = 5e8  # asking for the free memory would slow a small step


class ForceField(nn.Module):
    """E = Σᵢ referenceᵢ + scale · networkᵢ, summed in float64.

    Args:
        network: gives each atom's energy from `(species, i, j, offsets)`, where `offsets` lead from atoms i to their
            neighbours j within its `radius`. Its `numbers_held(atoms, pairs)` estimates its memory.
        species: the atomic numbers that the network knows as 0, 1, …
        references: an energy for each of those.
        isolated: the atomic numbers whose reference is the energy of a lone atom, which the model then gives exactly.
    """

    index_of: Tensor
    references: Tensor
    lone: Tensor
    unused = ()

    def __init__(
        self,
        network: Any,
        species: Sequence[int],
        scale: float = 1.0,
        references: Sequence[float] = (),
        isolated: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self.network = network
        self.scale, self.radius = scale, float(network.radius)
        index_of = torch.full((_ELEMENTS,), len(species))  # out of range, so no other element passes for a known one
        index_of[list(species)] = torch.arange(len(species))
        self.register_buffer("index_of", index_of, persistent=False)
        self.register_buffer("lone", index_of[list(isolated)], persistent=False)
        # As bits, which `float()` on the module leaves alone.
        energies = torch.tensor(references or [0.0] * len(species), dtype=torch.float64)
        self.register_buffer("references", energies.view(torch.int64), persistent=False)

    def forward(
        self,
        x: Tensor,
        numbers: Tensor,
        batch: Segments | None = None,
        cell: Tensor | None = None,
        pbc: Tensor | None = None,
        neighbours: Neighbours | None = None,
    ) -> Any:
        """Positions [atoms, 3] in Å to `energy` [frames], the forces `y`, and with a `cell` the `stress`.

        `cell` is [frames, 3, 3], with a vector in each row, and `pbc` [frames, 3]. A frame with no volume has stress 0.
        Open frames may also come as [frames, atoms, 3], padded with the number 0. The result is then the forces alone.
        """
        if x.shape != (*numbers.shape, 3) or x.ndim not in (2, 3):
            raise ValueError(f"positions {list(x.shape)} do not fit numbers {list(numbers.shape)}")
        if x.ndim == 3:
            if not (batch is cell is pbc is neighbours is None):
                raise ValueError("padded frames take no batch or cell; give positions as [atoms, 3]")
            return self._padded_forces(x, numbers)
        batch = Segments.uniform(1, len(x), x.device) if batch is None else batch
        _require_frames(x, batch, cell, pbc)
        neighbours = neighbours or find_neighbours(x, batch, cell, pbc, self.radius)
        i, j, real = neighbours.i, neighbours.j, next(self.network.parameters()).dtype
        self._require_memory(x, len(i), real)
        # In float64, or atoms far from the origin would lose digits.
        offsets = take_rows(x.double(), j) - take_rows(x.double(), i)
        if cell is not None:
            offsets = offsets + (neighbours.shifts[:, :, None] * take_rows(cell.double(), batch.index[i])).sum(1)
        offsets, species = offsets.to(real), self.index_of[numbers]
        has_gradient = torch.is_grad_enabled() and (self.training or offsets.requires_grad)
        with torch.enable_grad():
            offsets.requires_grad_()
            energies = self._energies(species, i, j, offsets)
            (slopes,) = torch.autograd.grad(energies.sum(), offsets, create_graph=has_gradient)
        if not has_gradient:
            energies, offsets = energies.detach(), offsets.detach()
        energies = energies.double() + self.references.view(torch.float64)[species]
        forces = add_rows(add_rows(slopes.new_zeros(x.shape), i, slopes), j, -slopes)
        results = {"y": forces, "energy": add_rows(energies.new_zeros(batch.num_graphs), batch.index, energies)}
        if cell is not None:
            results["stress"] = _stress(offsets, slopes, batch.index[i], cell)
        return results

    def _energies(self, species: Tensor, i: Tensor, j: Tensor, offsets: Tensor) -> Tensor:
        energies = self.scale * self.network(torch.cat([species, self.lone]), i, j, offsets).to(offsets.dtype)
        if not len(self.lone):
            return energies
        own, alone = energies.split([len(species), len(self.lone)])
        return own - take_rows(add_rows(own.new_zeros(len(self.references)), self.lone, alone), species)

    def _padded_forces(self, x: Tensor, numbers: Tensor) -> Tensor:
        present = numbers > 0
        frames = Segments(nn.functional.pad(present.sum(1).cumsum(0), (1, 0)), int(present.sum()))
        forces = self.forward(x[present], numbers[present], frames)["y"].to(x.dtype)
        return forces.new_zeros(x.shape).masked_scatter(present[..., None], forces)

    def _require_memory(self, x: Tensor, pairs: int, real: torch.dtype) -> None:
        size = self.network.numbers_held(len(x), pairs) * real.itemsize * (3 if self.training else 1)
        if size > _UNCHECKED_BYTES and x.is_cpu:
            require_host_memory(size, f"A batch of {len(x):,} atoms with {pairs:,} neighbours")


def _require_frames(x: Tensor, batch: Segments, cell: Tensor | None, pbc: Tensor | None) -> None:
    if not isinstance(batch, Segments) or batch.num_nodes != len(x):
        raise ValueError(f"batch must be the Segments of the {len(x)} atoms")
    if cell is not None and cell.shape != (batch.num_graphs, 3, 3):
        raise ValueError(f"cell must be [{batch.num_graphs}, 3, 3], not {list(cell.shape)}")
    if pbc is not None and (cell is None or pbc.shape != cell.shape[:2] or pbc.dtype != torch.bool):
        raise ValueError(f"pbc needs a cell, and must be [{batch.num_graphs}, 3] booleans")


def volumes(cell: Tensor) -> Tensor:
    return (torch.linalg.cross(cell[:, 0], cell[:, 1]) * cell[:, 2]).sum(1).abs()


def _stress(offsets: Tensor, slopes: Tensor, frame: Tensor, cell: Tensor) -> Tensor:
    """The energy's derivative by strain, over the volume: ASE's convention."""
    terms, volume = (offsets[:, :, None] * slopes[:, None]).double(), volumes(cell.double())
    sums = add_rows(terms.new_zeros(cell.shape), frame, terms)
    return (sums + sums.mT) / (2 * volume.where(volume > 0, torch.inf)[:, None, None])
