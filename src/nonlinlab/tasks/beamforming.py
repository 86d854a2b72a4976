"""Downlink precoding. Channels h and precoders w are [samples, antennas, users], and the total power is 1."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torchmetrics import Metric

from nonlinlab.data import Batch
from nonlinlab.tasks.metrics import Quotient
from nonlinlab.tasks.output import SpecifiedOutput


class Precoders(SpecifiedOutput):
    """Their target is the channels."""

    def own_metrics(self) -> dict[str, Metric]:
        return {"sum_rate": SumRate(self.spec.noise_power)}

    def own_loss(self, prediction: Tensor, batch: Batch) -> Tensor:
        return -sum_rate(batch.y.to(prediction.dtype), prediction, self.spec.noise_power).sum()

    def references(self, train: Iterable[Batch], test: list[Batch]) -> dict[str, Iterable[Tensor]]:
        h, noise = torch.cat([batch.x for batch in test]).to(torch.complex128), self.spec.noise_power
        precoders = {
            "matched_filter": _unit_power(h),
            "regularised_zero_forcing": regularised_zero_forcing(h, noise),
            "wmmse": wmmse(h, noise),
        }
        return {name: w.split([batch.size for batch in test]) for name, w in precoders.items()}


class SumRate(Quotient):
    def __init__(self, noise: float) -> None:
        super().__init__()
        self.noise = noise

    def update(self, precoders: Tensor, channels: Tensor) -> None:
        self.add(sum_rate(channels.to(precoders.dtype), precoders, self.noise), len(channels))


def sum_rate(h: Tensor, w: Tensor, noise: float) -> Tensor:
    """Σₖ log₂(1 + SINRₖ) in bit/s/Hz, for each sample."""
    return _rates(h.mH @ w, noise)[0].sum(1)


def regularised_zero_forcing(h: Tensor, noise: float) -> Tensor:
    users = h.shape[2]
    identity = torch.eye(users, device=h.device)
    return _unit_power(torch.linalg.solve(h.mH @ h + users * noise * identity, h, left=False))


def wmmse(h: Tensor, noise: float, tolerance: float = 1e-5, most_steps: int = 500) -> Tensor:
    """Weighted MMSE (Shi et al., 2011) from regularised zero-forcing, until no sample gains `tolerance` of its rate.

    With the power limit folded into the noise (Christensen et al., 2008), a step is one users × users solve and
    needs no search for a multiplier.
    """
    gram = h.mH @ h
    identity = torch.eye(h.shape[2], device=h.device)
    w = regularised_zero_forcing(h, noise)
    previous = torch.zeros(len(h), device=h.device)
    for _ in range(most_steps):
        gains = h.mH @ w
        rates, received = _rates(gains, noise)
        if bool((rates.sum(1) - previous <= tolerance * previous).all()):
            break
        previous, weights = rates.sum(1), rates.exp2()
        receivers = gains.diagonal(dim1=1, dim2=2) / received
        loads = weights * receivers.abs().square()
        system = loads[:, :, None] * gram + noise * loads.sum(1)[:, None, None] * identity
        w = _unit_power(h @ torch.linalg.solve(system, torch.diag_embed(weights * receivers)))
    return w


def _rates(gains: Tensor, noise: float) -> tuple[Tensor, Tensor]:
    """Each user's rate and received power, where gains[k, j] is what user k hears of stream j."""
    powers = gains.real.square() + gains.imag.square()
    own = torch.eye(powers.shape[1], dtype=torch.bool, device=gains.device)
    received, unwanted = powers.sum(2) + noise, powers.masked_fill(own, 0).sum(2) + noise
    return torch.log2(received / unwanted), received


def _unit_power(w: Tensor) -> Tensor:
    return w / torch.linalg.matrix_norm(w, keepdim=True)
