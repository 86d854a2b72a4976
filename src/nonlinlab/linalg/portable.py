"""The "torch" backend: the operators in plain torch, for GPUs and for matrices large enough that LAPACK is fastest."""

from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from nonlinlab.linalg import rules
from nonlinlab.linalg.segments import Segments
from nonlinlab.linalg.tiles import Tiles

# Before torch 2.12, CUDA's eigh takes matrices above order 32 one at a time (pytorch issue 175585). Up to an order
# that fills a GPU, the host's LAPACK is the better loop, and eigh waits for the device in any case.
ORDERS_FOR_THE_HOST = range(33, 129) if torch.__version__ < "2.12" else range(0)


def diagonalize(x: Tensor, segments: Segments) -> tuple[Tensor, ...]:
    """UΣ, then what the gradient needs: the right singular vectors, scaled eigenvalues and scales."""
    tiles = Tiles(segments)
    m = tiles.pack(x)
    # Any size near the largest entry's will do, and a sum is what tiles can reduce.
    largest = torch.maximum(m.amax((1, 2), keepdim=True), -m.amin((1, 2), keepdim=True))
    scale = tiles.total(largest.double())
    finite = scale.isfinite()
    scale = torch.where(scale == 0, 1.0, scale).clamp_min(1e-30 if x.dtype == torch.float32 else 1e-300)
    unit = m.to(torch.float64, copy=True).div_(tiles.spread(scale))

    wide = _order(x, segments) < x.shape[1]
    gram = unit @ unit.mT if wide else tiles.total(unit.mT @ unit)
    values, basis = _eigh(torch.where(finite, gram, 0.0))  # one NaN would fail the whole batch
    values, basis = values.flip(-1)[:, None], basis.flip(-1)
    kept = values > rules.RANK_TOLERANCE[x.element_size()] ** 2 * values[..., :1]
    values = values * kept
    if wide:
        y, basis = (basis * values.sqrt()).to(x.dtype), unit.mT @ basis * torch.where(kept, values.rsqrt(), 0.0)
    else:
        del unit
        y = m @ tiles.spread((basis / scale).to(x.dtype))

    weights = _tie_break_weights(x.shape[1], x.device)
    score = rules.sign_score(tiles.total((y**3).sum(1, keepdim=True)), values, weights[None] @ basis)
    signs = torch.where(finite, torch.where(score < 0, -1.0, 1.0) * kept, torch.nan)
    y = tiles.unpack(y.mul_(tiles.spread((signs * scale).to(x.dtype))))
    if wide:
        y = torch.nn.functional.pad(y, (0, x.shape[1] - y.shape[1]))
    return y, basis * signs, values, scale


def empty_factors(x: Tensor, segments: Segments) -> tuple[Tensor, ...]:
    order = _order(x, segments)
    shapes = (x.shape[1], order), (1, order), (1, 1)
    return tuple(x.new_empty(segments.num_graphs, *shape, dtype=torch.float64) for shape in shapes)


def _order(x: Tensor, segments: Segments) -> int:
    """Of the Gram matrices. Graphs of one size can use MMᵀ where that is the smaller."""
    return min(x.shape[1], x.shape[0] // segments.num_graphs) if segments.equal_sizes else x.shape[1]


def _eigh(gram: Tensor) -> tuple[Tensor, Tensor]:
    on_host = len(gram) > 1 and gram.shape[-1] in ORDERS_FOR_THE_HOST
    values, vectors = torch.linalg.eigh(gram.cpu() if on_host else gram)
    return values.to(gram.device, non_blocking=True), vectors.to(gram.device, non_blocking=True)


@cache
def _tie_break_weights(width: int, device: torch.device) -> Tensor:
    return torch.from_numpy(rules.tie_break_weights(width)).to(device, non_blocking=True)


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


def resolvent(x: Tensor, segments: Segments, shift: Tensor) -> tuple[Tensor, Tensor]:
    """M (MᵀM/N + shift·I)⁻¹ for each graph, and the inverses. Autograd can differentiate it."""
    tiles = Tiles(segments)
    m = tiles.pack(x.double())
    gram = tiles.total(m.mT @ m) / segments.sizes.clamp_min(1)[:, None, None]
    shifts = rules.safe_shift(shift, gram.diagonal(dim1=1, dim2=2).sum(1))
    identity = torch.eye(x.shape[1], dtype=m.dtype, device=m.device)
    factor = torch.linalg.cholesky_ex(gram + shifts[:, None, None] * identity).L
    half = torch.linalg.solve_triangular(factor, identity, upper=False)
    inverses = half.mT @ half
    return tiles.unpack(m @ tiles.spread(inverses)).to(x.dtype), inverses


def empty_inverses(x: Tensor, segments: Segments) -> Tensor:
    return x.new_empty(segments.num_graphs, x.shape[1], x.shape[1], dtype=torch.float64)


def resolvent_backward(
    grad: Tensor, segments: Segments, x: Tensor, y: Tensor, inverses: Tensor
) -> tuple[Tensor, Tensor]:
    tiles = Tiles(segments)
    z = tiles.pack(grad.double()) @ tiles.spread(inverses)
    p = tiles.total(tiles.pack(y.double()).mT @ z)
    both = (p + p.mT) / segments.sizes.clamp_min(1)[:, None, None]
    out = tiles.unpack(z - tiles.pack(x.double()) @ tiles.spread(both))
    return out.to(grad.dtype), p.diagonal(dim1=1, dim2=2).sum(1)


def compress_rows(rows: Tensor, columns: Tensor, values: Tensor, size: int) -> tuple[Tensor, ...]:
    rows, order = rows.sort(stable=True)
    starts = torch.searchsorted(rows, torch.arange(size + 1, device=rows.device))
    return starts, columns[order].long(), values[order].double()


def sparse_product(x: Tensor, starts: Tensor, columns: Tensor, values: Tensor) -> Tensor:
    """Autograd can differentiate it, by `values` too."""
    return embedding_bag(columns, x.double(), starts[:-1], mode="sum", per_sample_weights=values).to(x.dtype)
