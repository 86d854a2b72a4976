"""Downlink precoding. Channels h and precoders w are [samples, antennas, users], and the total power is 1."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torchmetrics import Metric

from nonlinlab.data import Batch
from nonlinlab.tasks.metrics import Quotient
from nonlinlab.tasks.output import SpecifiedOutput

_CURVE_SAMPLES, _CURVE_POINTS, _LEAST_CURVE_WIDTH = 64, 6, 20.0


class Precoders(SpecifiedOutput):
    """Their target is the channels at a noise power of 1."""

    references_learn = False

    def own_metrics(self) -> dict[str, Metric]:
        return {"sum_rate": SumRate()}

    def own_loss(self, prediction: Tensor, batch: Batch) -> Tensor:
        """Where samples differ in their noise, the logarithm keeps those with high rates from deciding alone."""
        rates = sum_rate(batch.y.to(prediction.dtype), prediction, 1.0)
        return -(rates if self.spec.noise_power else (rates + 1e-6).log()).sum()

    def references(self, train: Iterable[Batch], test: list[Batch]) -> dict[str, Iterable[Tensor]]:
        precoders = _classical(torch.cat([batch.y for batch in test]))
        return {name: w.split([batch.size for batch in test]) for name, w in precoders.items()}

    @torch.no_grad()
    def curve(self, make_model: Callable[[], nn.Module], test: Iterable[Batch]) -> dict[str, Any]:
        """The rate against the SNR, over the data's range or 20 dB, on the first test channels."""
        model, batches = make_model(), list(test)
        x, noise, snr = (
            torch.cat([(batch.inputs | batch.targets)[name] for batch in batches])
            for name in ("x", "noise_power", "snr_db")
        )
        middle, width = float(snr.min() + snr.max()) / 2, max(float(snr.max() - snr.min()), _LEAST_CURVE_WIDTH)
        points = (middle + width * torch.linspace(-0.5, 0.5, _CURVE_POINTS, dtype=torch.float64)).round(decimals=1)
        x, rates = x[:_CURVE_SAMPLES], dict[str, list[float]]()
        for point in points:
            powers = (noise * 10 ** ((snr - point) / 10))[:_CURVE_SAMPLES]
            h = x * powers.rsqrt()[:, None, None]
            for name, w in ({"model": model(x, noise_power=powers)} | _classical(h)).items():
                rates.setdefault(name, []).append(float(sum_rate(h, w.to(h.dtype), 1.0).mean()))
        return {"title": "Rate against SNR", "axis": "SNR, dB", "unit": "bit/s/Hz", "x": points.tolist(), "y": rates}


def _classical(h: Tensor) -> dict[str, Tensor]:
    h = h.to(torch.complex128)
    return {
        "matched_filter": _unit_power(h),
        "regularised_zero_forcing": regularised_zero_forcing(h, 1.0),
        "wmmse": wmmse(h, 1.0),
    }


class SumRate(Quotient):
    def update(self, precoders: Tensor, channels: Tensor) -> None:
        self.add(sum_rate(channels.to(precoders.dtype), precoders, 1.0), len(channels))


def sum_rate(h: Tensor, w: Tensor, noise: float) -> Tensor:
    """Σₖ log₂(1 + SINRₖ) in bit/s/Hz, for each sample."""
    return _rates(h.mH @ w, noise)[0].sum(1)


def regularised_zero_forcing(h: Tensor, noise: float) -> Tensor:
    users, identity = h.any(1).sum(1)[:, None, None].to(h.real.dtype), torch.eye(h.shape[2], device=h.device)
    return _unit_power(torch.linalg.solve(h.mH @ h + users * noise * identity, h, left=False))


def wmmse(h: Tensor, noise: float, tolerance: float = 1e-6, most_steps: int = 2000) -> Tensor:
    """Weighted MMSE (Shi et al., 2011) from regularised zero-forcing.

    Each sample stops when a step gains less than `tolerance` of its rate. With the power limit folded into the noise
    (Christensen et al., 2008), a step is one users × users solve and needs no search for a multiplier.
    """
    gram, identity = h.mH @ h, torch.eye(h.shape[2], device=h.device)
    result = w = regularised_zero_forcing(h, noise)
    active, previous = torch.arange(len(h), device=h.device), torch.zeros(len(h), device=h.device)
    for _ in range(most_steps):
        gains = h.mH @ w
        rates, received = _rates(gains, noise)
        if not bool((goes_on := rates.sum(1) - previous > tolerance * previous).all()):
            active, h, gram, gains, rates, received = (t[goes_on] for t in (active, h, gram, gains, rates, received))
            if not len(active):
                break
        previous, weights = rates.sum(1), rates.exp2()
        receivers = gains.diagonal(dim1=1, dim2=2) / received
        loads = weights * receivers.abs().square()
        system = loads[:, :, None] * gram + noise * loads.sum(1)[:, None, None] * identity
        result[active] = w = _unit_power(h @ torch.linalg.solve(system, torch.diag_embed(weights * receivers)))
    return result


def _rates(gains: Tensor, noise: float) -> tuple[Tensor, Tensor]:
    """Each user's rate and received power, where gains[k, j] is what user k hears of stream j."""
    powers = gains.real.square() + gains.imag.square()
    own = torch.eye(powers.shape[1], dtype=torch.bool, device=gains.device)
    received, unwanted = powers.sum(2) + noise, powers.masked_fill(own, 0).sum(2) + noise
    return torch.log2(received / unwanted), received


def _unit_power(w: Tensor) -> Tensor:
    return w / torch.linalg.matrix_norm(w, keepdim=True)
