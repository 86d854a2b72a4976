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
    return _haar_frames(count, n, n, dtype, generator).to(dtype)


def rotate_randomly(u: Tensor, generator: torch.Generator | None = None) -> Tensor:
    """U u in double precision, for [samples, n, channels] and a Haar-random U for each, at a cost linear in n.

    With u = QR, the frame UQ is itself uniformly random, so it is drawn in place of U.
    """
    r = torch.linalg.qr(u.to(torch.promote_types(u.dtype, torch.float64)), mode="r").R
    return _haar_frames(len(u), u.shape[1], r.shape[1], u.dtype, generator).to(u.device) @ r


def _haar_frames(count: int, n: int, columns: int, dtype: torch.dtype, generator: torch.Generator | None) -> Tensor:
    wide = torch.promote_types(dtype, torch.float64)
    q, r = torch.linalg.qr(torch.randn(count, n, columns, dtype=wide, generator=generator))
    return q * r.diagonal(dim1=1, dim2=2).sgn()[:, None]
