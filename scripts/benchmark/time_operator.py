"""`diagonalize` and `spectral_map`, forward and backward."""

from functools import partial
from pathlib import Path

import peers
import torch
from measuring import header, milliseconds, peak_megabytes, row

from nonlinlab.data import read_graphs
from nonlinlab.linalg import diagonalize, spectral_map

SHAPES = [
    *[(256, 32, width, torch.float32) for width in (4, 8, 10, 16)],
    (256, 64, 32, torch.float32),
    (256, 128, 64, torch.float32),
    (1, 100_000, 64, torch.float32),
    (256, 20, 64, torch.float32),
    (1, 30, 16, torch.float32),
    (1, 300, 200, torch.float32),
    (8, 512, 256, torch.float32),
    (256, 64, 32, torch.float64),
]


def step(function, x: torch.Tensor, direction: torch.Tensor) -> None:
    torch.autograd.grad(function(x), x, direction)


def compare(label: str, x: torch.Tensor, ours, spectral, svds: list, eigh) -> None:
    # Where singular values nearly tie, float32 LAPACK's columns turn a little; their lengths do not.
    with torch.no_grad():
        expected = svds[0](x)
        torch.testing.assert_close(ours(x).norm(dim=-2), expected.norm(dim=-2), rtol=1e-3, atol=1e-3)
        assert (ours(x).abs() - expected.abs()).norm() < 1e-2 * expected.norm()
    direction = torch.randn_like(x)
    steps = [partial(step, f, x.requires_grad_(), direction) for f in (ours, spectral, eigh, *svds)]
    mine, smooth, gram, *theirs = milliseconds(*steps)
    memory = [peak_megabytes(call, x.device) for call in (steps[0], steps[3 + theirs.index(min(theirs))])]
    row(label, mine, min(theirs), f"**{min(theirs) / mine:.1f}×**", gram, smooth, *memory)


def run(data: Path, device: torch.device) -> None:
    torch.manual_seed(0)
    header(
        "Graphs × nodes × H",
        "`diagonalize`, ms",
        "`svd`, ms",
        "Ratio",
        "Gram + `eigh`, ms",
        "`spectral_map`, ms",
        "Our MB",
        "`svd`'s MB",
    )
    for *shape, dtype in SHAPES:
        label = " × ".join(f"{size:,}" for size in shape) + ", float64" * (dtype == torch.float64)
        compare(
            label,
            torch.randn(shape, dtype=dtype, device=device),
            diagonalize,
            spectral_map,
            [peers.svd],
            peers.gram_eigh,
        )
    sizes = torch.from_numpy(read_graphs(str(data / "tu/PROTEINS")).sizes)
    batch = torch.repeat_interleave(sizes[torch.randperm(len(sizes))[:256]]).to(device)
    compare(
        "256 of PROTEINS' sizes × 32",
        torch.randn(len(batch), 32, device=device),
        partial(diagonalize, batch=batch),
        partial(spectral_map, batch=batch),
        [partial(way, peers.svd, batch=batch) for way in (peers.looped, peers.padded)],
        partial(peers.padded, peers.gram_eigh, batch=batch),
    )
