"""Complex vectors as real ones, and random rotations of both."""

import torch
from torch import Tensor


def to_parts(u: Tensor) -> Tensor:
    """[..., n, channels] to [..., n, parts, channels]: real and imaginary, or the one part of a real u.

    Real arithmetic on this layout is several times faster than torch's complex elementwise kernels.
    """
    return torch.stack([u.real, u.imag], -2) if u.is_complex() else u.unsqueeze(-2)


def from_parts(parts: Tensor) -> Tensor:
    return torch.complex(*parts.unbind(-2)) if parts.shape[-2] == 2 else parts.squeeze(-2)


def haar_unitary(count: int, n: int, dtype: torch.dtype, generator: torch.Generator | None = None) -> Tensor:
    """[count, n, n], uniform on U(n), or on O(n) for a real dtype (Mezzadri, 2007)."""
    wide = torch.promote_types(dtype, torch.float64)
    q, r = torch.linalg.qr(torch.randn(count, n, n, dtype=wide, generator=generator))
    return (q * r.diagonal(dim1=1, dim2=2).sgn()[:, None]).to(dtype)
