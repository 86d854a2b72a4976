"""U f(Σ) Qᵀ for each graph of a batch."""

import torch
from torch import Tensor

from nonlinlab.linalg import cpu, portable
from nonlinlab.linalg.segments import Membership, Segments, per_graph


def spectral_map(
    x: Tensor,
    batch: Membership = None,
    *,
    shift: float | Tensor = 1.0,
    gain: float | Tensor = 1.0,
    slope: float | Tensor | None = None,
) -> Tensor:
    """U f(Σ) Qᵀ of each graph's matrix M = UΣQᵀ of N rows, with f(σ) = slope·σ + gain·σ / (σ²/N + shift).

    It is computed as slope·M + gain·M (MᵀM/N + shift·I)⁻¹. No singular vector is formed, so there is no sign to
    choose, and the gradient is exact at repeated singular values. Sums of such maps give other rational f.

    Args:
        x: [..., nodes, H], or [nodes, H] with `batch`.
        batch: each node's graph.
        shift: a positive scalar; f peaks where σ²/N equals it. Like `gain` and `slope`, it may be learned.
    """
    if not isinstance(shift, Tensor):
        if not shift > 0:
            raise ValueError(f"shift must be positive, not {shift}")
        shift = torch.full((), shift, dtype=torch.float64, device=x.device)

    def apply(m: Tensor, segments: Segments) -> Tensor:
        backend = cpu if cpu.fits_cache(m, segments) else portable
        y = gain * backend.resolvent(m, segments, shift)
        return y if slope is None else y + slope * m

    return per_graph(apply, x, batch)
