"""The pairs of atoms within a radius, across periodic boundaries too."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from nonlinlab.linalg.segments import Segments

MOST_NEIGHBOURS = 2000  # of an atom; diamond has 740 within 10 Å
_MOST_IMAGES = 100_000  # of a cell, within the radius


@dataclass(frozen=True)
class Neighbours:
    """Atom `j`, moved by `shifts` cell vectors, is near atom `i`. Each pair is listed both ways."""

    i: Tensor
    j: Tensor
    shifts: Tensor

    def to(self, device: torch.device, non_blocking: bool = False) -> "Neighbours":
        return Neighbours(*(part.to(device, non_blocking=non_blocking) for part in (self.i, self.j, self.shifts)))


def find_neighbours(x: Tensor, batch: Segments, cell: Tensor | None, pbc: Tensor | None, radius: float) -> Neighbours:
    """Within each frame. `cell` is [frames, 3, 3] and `pbc` [frames, 3]; without them the frames are open."""
    positions, count = x.double().numpy(force=True), batch.num_graphs
    cells = np.zeros((count, 3, 3)) if cell is None else cell.double().numpy(force=True)
    periodic = np.full((count, 3), cell is not None) if pbc is None else pbc.numpy(force=True)
    found = [np.zeros((0, 5), np.int64)]
    for frame, (start, end) in enumerate(pairwise(batch.ptr.tolist())):
        i, j, shifts = pairs_within(radius, positions[start:end], cells[frame], periodic[frame], "ijS")
        found.append(np.column_stack([i.astype(np.int64) + start, j.astype(np.int64) + start, shifts]))
    table = torch.from_numpy(np.concatenate(found))
    return Neighbours(table[:, 0].contiguous(), table[:, 1].contiguous(), table[:, 2:].double()).to(x.device)


def pairs_within(
    radius: float, positions: np.ndarray, cell: np.ndarray, pbc: np.ndarray, quantities: str
) -> list[np.ndarray]:
    """For one frame. `quantities` are vesin's letters."""
    from vesin import NeighborList

    if not np.isfinite(positions).all():
        raise ValueError("a position is NaN or infinite")
    if pbc.any() or len(positions) > MOST_NEIGHBOURS:
        _require_few_neighbours(radius, positions, cell[pbc])
    search = NeighborList(cutoff=radius, full_list=True, sorted=True, n_threads=1)
    return list(search.compute(positions, _completed(cell, pbc), pbc, quantities))


def _completed(cell: np.ndarray, pbc: np.ndarray) -> np.ndarray:
    """With unit vectors for the open directions, at right angles to the periodic ones."""
    if pbc.all() or not pbc.any():
        return cell * pbc[:, None]
    box = cell.copy()
    box[~pbc] = np.linalg.svd(cell[pbc])[2][pbc.sum() :]
    return box


def _require_few_neighbours(radius: float, positions: np.ndarray, periods: np.ndarray) -> None:
    """By an estimate, since the search itself would exhaust the memory."""
    if not np.isfinite(periods).all() or (len(periods) and np.linalg.matrix_rank(periods) < len(periods)):
        raise ValueError("the cell has no extent in a periodic direction")
    heights = 1 / np.linalg.norm(np.linalg.pinv(periods), axis=0)
    across = np.linalg.svd(np.r_[periods, np.zeros((1, 3))])[2][len(periods) :]
    extents = np.maximum(np.ptp(positions @ across.T, axis=0), 2 * radius)
    volume = np.sqrt(np.linalg.det(periods @ periods.T)) * extents.prod()
    if len(positions) * 4.2 * radius**3 > MOST_NEIGHBOURS * volume:
        raise ValueError(
            f"an atom would have over {MOST_NEIGHBOURS:,} neighbours within {radius:g} Å. Are the lengths in Å?"
        )
    if (1 + 2 * radius / heights).prod() > _MOST_IMAGES:
        raise ValueError(f"the cell is only {heights.min():.2g} Å thick. Reduce it, as ASE's niggli_reduce does")
