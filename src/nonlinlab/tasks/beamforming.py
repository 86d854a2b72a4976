"""Downlink precoding. Channels h and precoders w are [samples, antennas, users], and the total power is 1."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from nonlinlab.data import Batch
from nonlinlab.nn.wrappers import PowerLimit
from nonlinlab.tasks.task import Sums, Task, target_of


class Beamforming(Task):
    scores = ("loss", "sum_rate")

    def complete(self, network: nn.Module) -> nn.Module:
        return PowerLimit(network)

    def sums(self, output: Tensor, batch: Batch) -> Sums:
        return {"loss": -sum_rate(target_of(batch).to(output.dtype), output, self.spec.noise_power).sum()}

    def finish(self, means: dict[str, float]) -> dict[str, float]:
        return {"loss": means["loss"], "sum_rate": -means["loss"]}

    def references(self, train: Iterable[Batch], test: Iterable[Batch]) -> dict[str, float]:
        h, noise = torch.cat([batch.x for batch in test]).to(torch.complex128), self.spec.noise_power
        precoders = {
            "matched_filter": _unit_power(h),
            "regularised_zero_forcing": regularised_zero_forcing(h, noise),
            "wmmse": wmmse(h, noise),
        }
        return {f"{name}/sum_rate": float(sum_rate(h, w, noise).mean()) for name, w in precoders.items()}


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
