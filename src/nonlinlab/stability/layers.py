"""What happens inside each SVD layer and each generalised activation."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from nonlinlab.linalg import singular_values
from nonlinlab.linalg.segments import Membership, graph_index, graph_sum
from nonlinlab.nn.diagnostics import Decomposition, Gates, HasActivationShape, Leverages, Report, listening

_LOGGED_SINGULAR_VALUES = 4
_CLOSED = 0.1  # a gate that lets at most this much through


def min_relative_gap(sigma: Tensor) -> float:
    """Each graph's smallest (σᵢ − σᵢ₊₁) / σᵢ between non-zero singular values, and the least of those."""
    gaps = torch.where(sigma[:, 1:] > 0, 1 - sigma[:, 1:] / sigma[:, :-1], 1.0)
    return float(gaps.min().clamp_min(0)) if gaps.numel() else 1.0


def effective_rank(sigma: Tensor) -> float:
    """The exponential of the entropy of σ / Σσ (Roy and Vetterli, 2007), averaged over graphs; 0 for zeros."""
    total = sigma.sum(1)
    entropy = torch.special.entr(sigma / total[:, None]).sum(1)
    return float(torch.where(total == 0, 0.0, entropy.exp()).mean())


def sign_flip_rate(before: Tensor, after: Tensor, batch: Membership) -> float:
    """Of the columns that kept their direction (|cosine| > ½), the share that reversed it."""
    where = graph_index(after, batch)
    products = [graph_sum(a.double() * b, *where) for a, b in ((before, after), (before, before), (after, after))]
    cosine = products[0] / (products[1] * products[2]).sqrt()
    kept = cosine.abs() > 0.5
    return float((cosine[kept] < 0).double().mean()) if kept.any() else math.nan


def closed_share(gates: Tensor) -> float:
    return float((gates.abs() <= _CLOSED + 1e-6).double().mean())


@dataclass
class Observations:
    """What the layers did in one forward pass, in order of depth."""

    reports: list[Report]

    @property
    def decompositions(self) -> list[Decomposition]:
        return [report for report in self.reports if isinstance(report, Decomposition)]

    @property
    def signed_outputs(self) -> list[tuple[Tensor, Membership]]:
        return [(output, batch) for _, batch, output in self.decompositions if output is not None]

    @torch.no_grad()
    def metrics(self, earlier: "Observations | None" = None) -> dict[str, float]:
        """A value for each layer, and under `stability/` the worst gap and inflation, and the mean of the others."""
        layers: dict[str, list[float]] = {}

        def add(name: str, value: float) -> None:
            layers.setdefault(name, []).append(value)

        for m, batch, _ in self.decompositions:
            sigma = singular_values(m, batch)
            add("spectrum/min_relative_gap", min_relative_gap(sigma))
            add("spectrum/effective_rank", effective_rank(sigma))
            for k, value in enumerate(sigma.mean(0)[:_LOGGED_SINGULAR_VALUES].tolist(), 1):
                add(f"spectrum/sigma{k}", value)
        for (after, batch), (before, _) in zip(
            self.signed_outputs, earlier.signed_outputs if earlier else [], strict=False
        ):
            add("spectrum/sign_flip_rate", sign_flip_rate(before, after, batch))
        for gates, kappa in (report for report in self.reports if isinstance(report, Gates)):
            add("gates/closed_share", closed_share(gates))
            add("gates/kappa", kappa)
        for leverages in (report for report in self.reports if isinstance(report, Leverages)):
            add("projector/edge_share", 1 - float(leverages.of_nodes.mean()))
            add("projector/max_inflation", float(leverages.inflation.max()))

        metrics: dict[str, float] = {}
        for key, values in layers.items():
            section, name = key.split("/")
            metrics |= {f"{section}/layer{depth}/{name}": value for depth, value in enumerate(values)}
            if not name.startswith(("sigma", "kappa")):
                column = torch.tensor(values, dtype=torch.float64)
                summary = {"min": column.min, "max": column.max}.get(name[:3], column.nanmean)
                metrics[f"stability/{name}"] = float(summary())
        return metrics


@contextmanager
def observing(model: nn.Module) -> Iterator[Observations]:
    with listening(model) as reports:
        yield Observations(reports)


@torch.no_grad()
def activation_shapes(model: nn.Module) -> list[dict[str, Any]]:
    """Each learnable non-linearity as a curve: its gain against the invariant, or against σ/√N."""
    layers = [module for module in model.modules() if isinstance(module, HasActivationShape)]
    shapes = [layer.activation_shape(next(model.parameters())) for layer in layers]
    return [{"axis": axis, "x": x.tolist(), "gain": gain.nan_to_num().tolist()} for axis, x, gain in shapes]
