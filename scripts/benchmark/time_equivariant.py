"""A training step of `EquivariantMLP`, and its inference beside WMMSE."""

from functools import partial
from pathlib import Path

import torch
from measuring import header, milliseconds, peak_megabytes, row
from torch import Tensor, nn

from nonlinlab.config import Composer, validate
from nonlinlab.data.batch import outputs_of
from nonlinlab.data.reading import read_data
from nonlinlab.inference.assembly import build_model
from nonlinlab.nn import EquivariantMLP
from nonlinlab.tasks.beamforming import wmmse


class Direct(nn.Module):
    """The same network with the same weights, written as the formula in complex tensors."""

    def __init__(self, ours: EquivariantMLP) -> None:
        super().__init__()
        linears = [layer.linear for layer in ours.layers] + [ours.output]
        self.weights = nn.ParameterList(torch.complex(*linear.weight.detach().unbind(1)) for linear in linears)
        self.kappas = nn.ParameterList(layer.activation.kappa.detach().clone() for layer in ours.layers)
        self.scales = [layer.scale for layer in ours.layers]

    def forward(self, x: Tensor) -> Tensor:
        h = x
        for depth, (weight, kappa, scale) in enumerate(zip(self.weights, self.kappas, self.scales, strict=False)):
            w, b = weight.chunk(2)
            u = h @ w + (h * (torch.linalg.vector_norm(h, dim=-2, keepdim=True) ** 2 + 0.03**2).rsqrt()) @ b
            update = scale * torch.sigmoid(torch.linalg.vector_norm(u, dim=-2, keepdim=True) - kappa) * u
            h = h + update if depth else update
        return torch.cat([h, x], -1) @ self.weights[-1]


def step(model: nn.Module, optimizer: torch.optim.Optimizer, x: Tensor) -> None:
    optimizer.zero_grad()
    torch.view_as_real(model(x) - x).square().mean().backward()
    optimizer.step()


def run(data: Path, device: torch.device) -> None:
    header("Batch, width, n", "Ours, ms", "Direct formula, ms", "Ratio", "Our MB", "Its MB")
    for size, width in ((32, 32), (256, 64)):
        for n in (4, 256):
            ours = EquivariantMLP(4, width, 4, 3).to(device)
            direct, x = Direct(ours), torch.randn(size, n, 4, dtype=torch.complex64, device=device) / n**0.5
            torch.testing.assert_close(ours(x), direct(x), rtol=1e-3, atol=1e-5)
            # Fused Adam refuses complex parameters.
            steps = [partial(step, m, torch.optim.Adam(m.parameters(), fused=m is ours), x) for m in (ours, direct)]
            mine, theirs = milliseconds(*steps)
            row(
                f"{size}, {width}, {n}",
                mine,
                theirs,
                f"**{theirs / mine:.1f}×**",
                *(peak_megabytes(s, device) for s in steps),
            )

    config = validate(Composer().compose(["experiment=beamforming", "data.num_train=1"]))
    channels = read_data(config.data.plain())
    spec = channels.describe(channels.split.test).as_set()
    model, batch = (
        build_model(config.model, spec).to(device).eval(),
        channels.encode(spec)(channels.split.test).to(device),
    )
    with torch.no_grad():
        mine, theirs = milliseconds(partial(outputs_of, model, batch), partial(wmmse, batch.y, 1.0))
    header("Beamforming", "Network, ms", "WMMSE, ms", "Ratio")
    row(f"{batch.size:,} channels in one batch", mine, theirs, f"**{theirs / mine:.1f}×**")
