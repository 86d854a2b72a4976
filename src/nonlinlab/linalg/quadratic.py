"""The product of two linear maps of a standardised row."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from nonlinlab.linalg.cpu import quadratic as kernels
from nonlinlab.linalg.tracing import can_fuse


def factors(z: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, ...]:
    """The two halves of LayerNorm(z) Wᵀ + b."""
    standardised = torch.nn.functional.layer_norm(z, z.shape[1:], eps=kernels.EPS)
    return torch.nn.functional.linear(standardised.to(weight.dtype), weight, bias).chunk(2, 1)


def product_of_factors(z: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if can_fuse(z) and z.dtype == weight.dtype and not torch.is_autocast_enabled("cpu"):
        return _Fused.apply(z, weight, bias)
    return torch.mul(*factors(z, weight, bias))


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        standardised, scale = kernels.standardise(z)
        mapped = standardised @ weight.T
        ctx.save_for_backward(standardised, scale, mapped, weight, bias)
        return kernels.multiply(mapped, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        standardised, scale, mapped, weight, bias = ctx.saved_tensors
        of_mapped = kernels.multiply_backward(grad, mapped, bias)
        with torch.autocast("cpu", enabled=False):
            of_z = kernels.standardise_backward(of_mapped @ weight, standardised, scale)
            return of_z, of_mapped.T @ standardised, of_mapped.sum(0)
