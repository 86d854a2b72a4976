"""Muon (Jordan et al., 2024) for a network's hidden matrices, and AdamW for its other parameters.

torch's Muon takes matrices alone, one at a time and in bfloat16, which most CPUs emulate.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from nonlinlab.nn import EquivariantLinear

_QUINTIC = (3.4445, -4.775, 2.0315)
_ITERATIONS = 5
_ADAMW_SIZE = 0.2  # the root mean square of its steps, which Muon's are scaled to: Liu et al., 2025


class Muon(torch.optim.Optimizer):
    """A matrix steps along UQᵀ, where UΣQᵀ is its gradient with Nesterov momentum.

    Args:
        model: tells which of `params` are hidden matrices.
        adamw_factor: AdamW's rate, as a multiple of `lr`.
    """

    def __init__(
        self,
        params: Iterable[Tensor],
        model: nn.Module,
        lr: float = 0.01,
        weight_decay: float = 0.0,
        momentum: float = 0.95,
        adamw_factor: float = 1.0,
        fused: bool = False,
    ) -> None:
        if not (0 <= momentum < 1 and adamw_factor >= 0):
            raise ValueError("momentum must be from 0 to under 1, and adamw_factor at least 0")
        params, hidden = list(params), set(map(id, hidden_matrices(model)))
        groups: list[dict[str, Any]] = [
            {"params": [p for p in params if id(p) in hidden], "momentum": momentum},
            {"params": [p for p in params if id(p) not in hidden], "lr": lr * adamw_factor},
        ]
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay, "fused": fused})

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group, update in zip(self.param_groups, (self._muon, self._adamw), strict=True):
            if params := [p for p in group["params"] if p.grad is not None]:
                with torch.autocast(params[0].device.type, enabled=False):
                    update(params, [p.grad for p in params], group)
        return loss

    def _muon(self, params: list[Tensor], grads: list[Tensor], group: dict[str, Any]) -> None:
        alike = defaultdict(list)
        for p, grad, mean in zip(params, grads, self._states(params, "momentum_buffer"), strict=True):
            matrix = _as_matrix(grad.lerp(mean.lerp_(grad, 1 - group["momentum"]), group["momentum"]))
            is_tall = matrix.shape[0] > matrix.shape[1]
            wide = matrix.mT if is_tall else matrix
            alike[wide.shape, wide.dtype].append((p, is_tall, wide))
        for (shape, _), members in alike.items():
            steps = orthogonalised(torch.stack([wide for _, _, wide in members]))
            for (p, is_tall, _), step in zip(members, steps, strict=True):
                p.mul_(1 - group["lr"] * group["weight_decay"])
                p.sub_(_like(step.mT if is_tall else step, p), alpha=group["lr"] * _ADAMW_SIZE * shape[1] ** 0.5)

    def _adamw(self, params: list[Tensor], grads: list[Tensor], group: dict[str, Any]) -> None:
        for p in params:
            if "step" not in self.state[p]:
                self.state[p]["step"] = torch.zeros((), device=p.device if group["fused"] else "cpu")
        means, squares, counts = (self._states(params, name) for name in ("exp_avg", "exp_avg_sq", "step"))
        options = {name: group[name] for name in ("lr", "weight_decay", "fused")}
        options |= {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}
        adamw(params, grads, means, squares, [], counts, has_complex=any(map(torch.is_complex, params)), **options)

    def _states(self, params: list[Tensor], name: str) -> list[Tensor]:
        for p in params:
            if name not in self.state[p]:
                self.state[p][name] = torch.zeros_like(p)
        return [self.state[p][name] for p in params]


def hidden_matrices(model: nn.Module) -> list[Tensor]:
    """Each module's `weight` that is a matrix, but for embeddings and the last, which gives the output."""
    modules = [module for module in model.modules() if not isinstance(module, nn.Embedding | nn.EmbeddingBag)]
    weights = [(module, dict(module.named_parameters(recurse=False)).get("weight")) for module in modules]
    matrices = [w for module, w in weights if w is not None and (w.ndim == 2 or isinstance(module, EquivariantLinear))]
    return [w for w in matrices[:-1] if min(w.shape[0], w.shape[-1]) > 1]


def orthogonalised(x: Tensor) -> Tensor:
    """About UQᵀ for each of [matrices, rows, at least as many columns], by Newton–Schulz iteration."""
    a, b, c = _QUINTIC
    x = x / torch.linalg.matrix_norm(x, keepdim=True).clamp_min(1e-12)
    for _ in range(_ITERATIONS):
        gram = x @ x.mH
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def _as_matrix(weight: Tensor) -> Tensor:
    """`EquivariantLinear` has its real and any imaginary part along a middle axis."""
    if weight.ndim == 2:
        return weight
    return torch.complex(*weight.unbind(1)) if weight.shape[1] == 2 else weight[:, 0]


def _like(matrix: Tensor, weight: Tensor) -> Tensor:
    if weight.ndim == 2:
        return matrix
    return torch.view_as_real(matrix).mT if matrix.is_complex() else matrix[:, None]
