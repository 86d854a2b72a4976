"""The generalised activation σ(u) = f(x(u))·u."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from nonlinlab.nn.diagnostics import ActivationShape, Gates, is_observed, report
from nonlinlab.nn.equivariant.unitary import from_parts, to_parts
from nonlinlab.nn.options import POINTWISE_NAMES, one_of, pointwise

Function = Callable[[Tensor], Tensor]
InnerProduct = Callable[[Tensor, Tensor], Tensor]
OF_LENGTHS = ("softsign", "threshold")
UNBOUNDED = ("relu", "leaky_relu", "silu", "gelu", "softplus")


def _inner(u: Tensor, v: Tensor) -> Tensor:
    return (u * v).sum((-3, -2), keepdim=True)


def squared_norm(parts: Tensor) -> Tensor:
    """[..., n, parts, channels] to [..., 1, 1, channels]."""
    return _inner(parts, parts)


def _norm(u: Tensor, inner: InnerProduct) -> Tensor:
    # The floor is below rounding, yet keeps the root's first and second derivatives finite at zero.
    return inner(u, u).clamp_min(torch.finfo(u.dtype).eps ** 2).sqrt()


# Each invariant, with its value for typical unit vectors, where κ starts.
_INVARIANTS: dict[str, tuple[Callable[[Tensor, InnerProduct], Tensor], float]] = {
    "norm": (_norm, 1.0),
    "squared_norm": (lambda u, inner: inner(u, u), 1.0),
    "log_norm": (lambda u, inner: 0.5 * torch.log(inner(u, u) + 1e-6), 0.0),
    # A fixed partner loses nothing: the linear layer before chooses what each channel holds.
    "inner_product": (lambda u, inner: inner(u, u.roll(1, -1)), 0.0),
}


class GeneralisedActivation(nn.Module):
    """σ(u) = f(invariant(u) − κ)·u for each column u of [..., n, channels], real or complex.

    Equations 4 to 6 of Ma, "Activation Functions for 'A Feedforward Unitary Equivariant Neural Network'".

    Args:
        f: a callable; "learned"; a usual activation's name; or one of the paper's equations 1 to 3, whose κ is
            fixed: "softsign" is u / (1 + ‖u‖) + `residue`·u, "identity" is u, and "threshold" is u if
            ‖u‖ ≥ `cutoff`, else `leak`·u.
        invariant: "norm", "squared_norm", "log_norm", "inner_product" (the real part of the inner product with
            the channel before), or a callable from [..., n, channels] to real [..., channels]. With "learned", the
            layer that owns this one forms the invariant, and calls `gate_at`.
        kappa: "fixed", or learned: "shared" or "per_channel".
        kappa_init: by default the invariant's value for a unit vector, or half of it if f(0) = 0.
    """

    kappa: Tensor

    def __init__(
        self,
        channels: int,
        f: str | Function = "sigmoid",
        invariant: str | Function = "norm",
        kappa: str = "per_channel",
        kappa_init: float | None = None,
        residue: float = 0.1,
        leak: float = 0.1,
        cutoff: float = 1.0,
    ) -> None:
        super().__init__()
        one_of("kappa", kappa, ("fixed", "shared", "per_channel"))
        self.invariant = invariant if callable(invariant) else one_of("invariant", invariant, (*_INVARIANTS, "learned"))
        self.f = Gate(_scalar_function(f, residue, leak))
        if f == "softsign" and invariant not in ("norm", "squared_norm"):
            raise ValueError("softsign has a pole at −1, so its invariant must be norm or squared_norm")
        self.typical = 1.0 if callable(invariant) else 0.0 if invariant == "learned" else _INVARIANTS[invariant][1]
        if f in ("softsign", "identity", "threshold"):
            kappa, kappa_init = "fixed", cutoff if f == "threshold" else 0.0
        elif kappa_init is None:  # start with open gates, or no gradient would pass
            kappa_init = self.typical - 0.5 * (f in ("tanh", "relu", "leaky_relu", "silu", "gelu"))
        self.kappa_init = float(kappa_init)
        if kappa != "fixed":
            self.kappa = nn.Parameter(torch.full((channels if kappa == "per_channel" else 1,), self.kappa_init))

    @property
    def offset(self) -> Tensor | float:
        """κ. A fixed one stays a Python number, exact in either precision."""
        return getattr(self, "kappa", self.kappa_init)

    def forward(self, u: Tensor) -> Tensor:
        return self.gate(to_parts(u)).squeeze(-2) * u

    def gate(self, parts: Tensor) -> Tensor:
        """f(x), as [..., 1, 1, channels]."""
        if callable(self.invariant):
            return self.gate_at(self.invariant(from_parts(parts)).reshape(*parts.shape[:-3], 1, 1, parts.shape[-1]))
        return self.gate_at(self.invariant_of(parts, _inner))

    def invariant_of(self, u: Tensor, inner: InnerProduct) -> Tensor:
        """For vectors in any layout that has the channels last."""
        return _INVARIANTS[one_of("this network's invariant", str(self.invariant), _INVARIANTS)][0](u, inner)

    def gate_at(self, invariant: Tensor) -> Tensor:
        gates = self.f(invariant - self.offset)
        if is_observed(self):
            report(self, Gates(gates, float(torch.as_tensor(self.offset).detach().mean())))
        return gates

    def activation_shape(self, like: Tensor) -> ActivationShape:
        x = torch.linspace(0 if self.invariant in ("norm", "squared_norm") else -3, 3, 61).to(like)
        axis = self.invariant if isinstance(self.invariant, str) else "invariant"
        return ActivationShape(axis, x, self.f(x - torch.as_tensor(self.offset).mean()))

    @torch.no_grad()
    def typical_gate(self) -> float:
        """The root mean square of f around unit vectors, by which a layer scales its output to keep their length."""
        spread = torch.linspace(-0.5, 0.5, 64, device="cpu")
        return float(self.f(self.typical + spread - self.kappa_init).square().mean().sqrt().clamp_min(0.1))


class Gate(nn.Module):
    """f as a module, whatever callable it is. Stored weights know a learned f by its place in here."""

    def __init__(self, function: Function) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)


class LearnedFunction(nn.Module):
    """A sigmoid plus Gaussian bumps of learned height between −2 and 2."""

    def __init__(self) -> None:
        super().__init__()
        self.heights = nn.Parameter(torch.zeros(9))

    def forward(self, x: Tensor) -> Tensor:
        centres = torch.linspace(-2, 2, len(self.heights), dtype=x.dtype, device=x.device)
        return x.sigmoid() + (-4 * (x[..., None] - centres).square()).exp() @ self.heights.to(x.dtype)


def _scalar_function(f: str | Function, residue: float, leak: float) -> Function:
    if callable(f):
        return f
    match one_of("activation", f, (*POINTWISE_NAMES, "softsign", "threshold", "learned")):
        case "identity":
            return torch.ones_like
        case "softsign":
            return partial(_softsign, residue=float(residue))
        case "threshold":
            return partial(_threshold, leak=float(leak))
        case "learned":
            return LearnedFunction()
    return pointwise(f)


def _softsign(x: Tensor, residue: float) -> Tensor:
    return 1 / (1 + x) + residue


def _threshold(x: Tensor, leak: float) -> Tensor:
    return torch.ones_like(x).masked_fill(x < 0, leak)
