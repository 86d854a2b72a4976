"""Dropout that is fast on a CPU, where torch's takes an eighth of a training step."""

from typing import Any

import torch
from torch import Tensor, nn

from nonlinlab.linalg.cpu.dropout import drop
from nonlinlab.linalg.tracing import can_fuse


class Dropout(nn.Dropout):
    """Its masks follow from torch's seed, though they are not torch's masks."""

    def forward(self, x: Tensor) -> Tensor:
        if self.training and 0 < self.p < 1 and can_fuse(x) and x.dtype in (torch.float32, torch.float64):
            return _Masked.apply(x, self.p, int(torch.randint(2**63 - 1, (), device="cpu")))
        return super().forward(x)


class _Masked(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, chance: float, seed: int) -> Tensor:
        ctx.mask = chance, seed
        return drop(x, chance, seed)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _Masked.apply(grad, *ctx.mask), None, None
