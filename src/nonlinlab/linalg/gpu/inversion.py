"""The projector's sparse inverse in one launch. A block of threads takes a run of columns, one after another.

A column's updates all go to different slots, so they need no atomic addition. A row of `matrix` and of `g` may hold
the numbers' changes after the numbers, and the kernel then carries that derivative along.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from nonlinlab.linalg.columns import Columns


def invert(plan: Columns, matrix: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """B⁻¹ in each slot, and B⁻¹y. It overwrites both arguments."""
    g, x, channels = torch.empty_like(matrix), torch.empty_like(y), y.shape[1]
    side, lanes, warps = _shape(len(plan.pairs) / max(len(matrix), 1))
    grid = len(plan.cuts) - 1, triton.cdiv(channels, lanes)
    with torch.cuda.device_of(y):
        _invert[grid](matrix, g, y, x, *plan[:6], channels, matrix.shape[1], side, lanes, num_warps=warps)
    return g, x


def _shape(pairs_for_each_slot: float) -> tuple[int, int, int]:
    """The side of a tile of updates, the channels that go with it, and the warps that share it."""
    return (4, 2, 1) if pairs_for_each_slot < 1.5 else (32, 1, 8)


@triton.jit
def _get(array: tl.tensor, slot: tl.tensor, mask: tl.tensor, channels: tl.constexpr, width: tl.constexpr) -> tuple:
    place = array + slot.to(tl.int64) * width
    value = tl.load(place, mask, 0.0)
    return value, tl.load(place + channels, mask, 0.0) if width > channels else value


@triton.jit
def _put(
    array: tl.tensor,
    slot: tl.tensor,
    mask: tl.tensor,
    value: tl.tensor,
    change: tl.tensor,
    channels: tl.constexpr,
    width: tl.constexpr,
) -> None:
    place = array + slot.to(tl.int64) * width
    tl.store(place, value, mask)
    if width > channels:
        tl.store(place + channels, change, mask)


@triton.jit
def _meeting(
    a: tl.tensor,
    b: tl.tensor,
    mask: tl.tensor,
    under: tl.tensor,
    degree: tl.tensor,
    diagonals: tl.tensor,
    pairs: tl.tensor,
) -> tl.tensor:
    """The slot where the rows of a column's entries a and b meet. Its entries start at the slot `under`."""
    low, high = tl.minimum(a, b), tl.maximum(a, b)
    pair = pairs + low * degree - low * (low + 3) // 2 + high - 1
    return tl.load(tl.where(a == b, diagonals + under + low, pair), mask, 0)


@triton.jit(do_not_specialize_on_alignment=["starts", "diagonals", "nodes", "pair_starts", "pairs", "cuts"])
def _invert(
    matrix: tl.tensor,
    g: tl.tensor,
    y: tl.tensor,
    x: tl.tensor,
    starts: tl.tensor,
    diagonals: tl.tensor,
    nodes: tl.tensor,
    pair_starts: tl.tensor,
    pairs: tl.tensor,
    cuts: tl.tensor,
    channels: tl.constexpr,
    width: tl.constexpr,
    side: tl.constexpr,
    lanes: tl.constexpr,
) -> None:
    first, last = tl.load(cuts + tl.program_id(0)), tl.load(cuts + tl.program_id(0) + 1)
    channel = tl.program_id(1) * lanes + tl.arange(0, lanes)[None, None, :]
    down, across, used = tl.arange(0, side)[:, None, None], tl.arange(0, side)[None, :, None], channel < channels
    matrix, g, y, x = matrix + channel, g + channel, y + channel, x + channel

    for j in range(first, last):  # B = LDLᵀ, which leaves D and LD in `matrix`; and L⁻¹y
        own = tl.load(starts + j)
        under, degree, own_pairs = own + 1, tl.load(starts + j + 1) - own - 1, pairs + tl.load(pair_starts + j)
        pivot, of_pivot = _get(matrix, own, used, channels, width)
        known = tl.load(y + tl.load(nodes + own).to(tl.int64) * channels, used)
        inverse = 1.0 / pivot
        for top in range(0, degree, side):
            b = top + down
            entry, of_entry = _get(matrix, under + b, (b < degree) & used, channels, width)
            factor = entry * inverse
            of_factor = (of_entry - factor * of_pivot) * inverse
            rest = y + tl.load(nodes + under + b, b < degree, 0).to(tl.int64) * channels
            tl.store(rest, tl.load(rest, (b < degree) & used) - factor * known, (b < degree) & used)
            for left in range(top, degree, side):
                a = left + across
                inside = (a >= b) & (a < degree)
                slot = _meeting(a, b, inside, under, degree, diagonals, own_pairs)
                other, of_other = _get(matrix, under + a, (a < degree) & used, channels, width)
                old, of_old = _get(matrix, slot, inside & used, channels, width)
                change = of_old - factor * of_other - of_factor * other
                _put(matrix, slot, inside & used, old - factor * other, change, channels, width)
        tl.debug_barrier()

    for done in range(first, last):  # Takahashi's recurrence, and the rest of the solve
        j = first + last - 1 - done
        own = tl.load(starts + j)
        under, degree, own_pairs = own + 1, tl.load(starts + j + 1) - own - 1, pairs + tl.load(pair_starts + j)
        pivot, of_pivot = _get(matrix, own, used, channels, width)
        node, inverse = tl.load(nodes + own).to(tl.int64) * channels, 1.0 / pivot
        given = tl.load(y + node, used)
        terms = tl.zeros([side, 1, lanes], tl.float64)
        of_terms, solved = terms, terms
        for top in range(0, degree, side):
            b = top + down
            entry, of_entry = _get(matrix, under + b, (b < degree) & used, channels, width)
            rest = x + tl.load(nodes + under + b, b < degree, 0).to(tl.int64) * channels
            solved += entry * tl.load(rest, (b < degree) & used, 0.0)
            products = tl.zeros([side, side, lanes], tl.float64)
            of_products = products
            for left in range(0, degree, side):
                a = left + across
                inside = (a < degree) & (b < degree)
                slot = _meeting(a, b, inside, under, degree, diagonals, own_pairs)
                other, of_other = _get(matrix, under + a, (a < degree) & used, channels, width)
                old, of_old = _get(g, slot, inside & used, channels, width)
                products += other * old
                of_products += other * of_old + of_other * old
            new = -tl.sum(products, 1, keep_dims=True) * inverse
            of_new = -(tl.sum(of_products, 1, keep_dims=True) + new * of_pivot) * inverse
            _put(g, under + b, (b < degree) & used, new, of_new, channels, width)
            terms += entry * new
            of_terms += entry * of_new + of_entry * new
        diagonal = (1.0 - tl.sum(terms, 0, keep_dims=True)) * inverse
        of_diagonal = -(tl.sum(of_terms, 0, keep_dims=True) + diagonal * of_pivot) * inverse
        _put(g, own, used, diagonal, of_diagonal, channels, width)
        tl.store(x + node, (given - tl.sum(solved, 0, keep_dims=True)) * inverse, used)
        tl.debug_barrier()
