"""The operators in plain torch, for GPUs and for matrices large enough that LAPACK is fastest."""

import torch
from torch import Tensor

from nonlinlab.linalg import rules
from nonlinlab.linalg.segments import Segments


class Tiles:
    """Graphs cut into tiles of the mean graph's height, so that batched products serve uneven sizes.

    Padding at most doubles the rows, and the shapes are known without reading the device.
    """

    def __init__(self, segments: Segments) -> None:
        self.num_graphs, nodes = segments.num_graphs, segments.num_nodes
        self.height = -(-nodes // self.num_graphs)
        device = segments.ptr.device
        if self.num_graphs == 1 or (device.type == "cpu" and bool((segments.sizes == self.height).all())):
            self.slots = None
            return
        counts = (segments.sizes + self.height - 1) // self.height
        ends = counts.cumsum(0)
        tiles = torch.arange(nodes // self.height + self.num_graphs, device=device)
        self.owners = torch.searchsorted(ends, tiles, right=True).clamp_max(self.num_graphs - 1)
        offsets = (ends - counts) * self.height - segments.ptr[:-1]
        self.slots = torch.arange(nodes, device=device) + offsets[segments.index]

    def pack(self, x: Tensor) -> Tensor:
        if self.slots is not None:
            x = x.new_zeros(len(self.owners) * self.height, x.shape[1]).index_copy(0, self.slots, x)
        return x.reshape(-1, self.height, x.shape[1])

    def unpack(self, tiles: Tensor) -> Tensor:
        rows = tiles.flatten(0, 1)
        return rows if self.slots is None else rows[self.slots]

    def total(self, per_tile: Tensor) -> Tensor:
        """Sum over each graph's tiles."""
        if self.slots is None:
            return per_tile
        totals = per_tile.new_zeros(self.num_graphs, *per_tile.shape[1:])
        return totals.index_put((self.owners,), per_tile, accumulate=True)  # unlike index_add, deterministic

    def spread(self, per_graph: Tensor) -> Tensor:
        """Repeat for each of the graph's tiles."""
        return per_graph if self.slots is None else per_graph[self.owners]


def diagonalize_forward(x: Tensor, segments: Segments) -> tuple[Tensor, ...]:
    """UΣ, then what the gradient needs: the right singular vectors, scaled eigenvalues and scales."""
    tiles = Tiles(segments)
    m = tiles.pack(x)
    # Any size near the largest entry's will do, and a sum is what tiles can reduce.
    largest = torch.maximum(m.amax((1, 2), keepdim=True), -m.amin((1, 2), keepdim=True))
    scale = tiles.total(largest.double())
    finite = scale.isfinite()
    scale = torch.where(scale == 0, 1.0, scale).clamp_min(1e-30 if x.dtype == torch.float32 else 1e-300)
    unit = m.to(torch.float64, copy=True).div_(tiles.spread(scale))

    wide = tiles.slots is None and tiles.height < x.shape[1]
    gram = unit @ unit.mT if wide else tiles.total(unit.mT @ unit)
    values, basis = torch.linalg.eigh(torch.where(finite, gram, 0.0))  # one NaN would fail the whole batch
    values, basis = values.flip(-1)[:, None], basis.flip(-1)
    kept = values > rules.RANK_TOLERANCE[x.element_size()] ** 2 * values[..., :1]
    values = values * kept
    if wide:
        y, basis = (basis * values.sqrt()).to(x.dtype), unit.mT @ basis * torch.where(kept, values.rsqrt(), 0.0)
    else:
        del unit
        y = m @ tiles.spread((basis / scale).to(x.dtype))

    weights = torch.from_numpy(rules.tie_break_weights(x.shape[1])).to(x.device, non_blocking=True)
    score = rules.sign_score(tiles.total((y**3).sum(1, keepdim=True)), values, weights[None] @ basis)
    signs = torch.where(finite, torch.where(score < 0, -1.0, 1.0) * kept, torch.nan)
    y = tiles.unpack(y.mul_(tiles.spread((signs * scale).to(x.dtype))))
    if wide:
        y = torch.nn.functional.pad(y, (0, x.shape[1] - y.shape[1]))
    return y, basis * signs, values, scale


def diagonalize_backward(
    grad: Tensor, segments: Segments, damping: float, y: Tensor, basis: Tensor, values: Tensor, scale: Tensor
) -> Tensor:
    tiles = Tiles(segments)
    columns = basis.shape[-1]
    y = tiles.pack(y[:, :columns]) / tiles.spread(scale.to(y.dtype))
    grad = tiles.pack(grad[:, :columns])
    overlap = tiles.total(y.mT @ grad)
    rotation = (overlap - overlap.mT) * rules.damped_inverse_gap(values, values.mT, damping)
    direct = grad @ tiles.spread(basis.to(y.dtype)).mT
    return tiles.unpack(direct.baddbmm_(y, tiles.spread((rotation @ basis.mT).to(y.dtype))))


def resolvent(x: Tensor, segments: Segments, shift: Tensor) -> Tensor:
    """M (MᵀM/N + shift·I)⁻¹ for each graph."""
    tiles = Tiles(segments)
    m = tiles.pack(x.double())
    gram = tiles.total(m.mT @ m) / segments.sizes.clamp_min(1)[:, None, None]
    shifts = rules.safe_shift(shift, gram.diagonal(dim1=1, dim2=2).sum(1))
    identity = torch.eye(x.shape[1], dtype=m.dtype, device=m.device)
    factor = torch.linalg.cholesky_ex(gram + shifts[:, None, None] * identity).L
    half = torch.linalg.solve_triangular(factor, identity, upper=False)
    return tiles.unpack(m @ tiles.spread(half.mT @ half)).to(x.dtype)
