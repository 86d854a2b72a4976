"""`python -m nonlinlab.linalg.precompile` fills Numba's cache, so that the first run does not wait for it."""

import torch

from nonlinlab.linalg import SparseMatrix, diagonalize, projector, return_probabilities, spectral_map
from nonlinlab.linalg.contrasts import contrasts
from nonlinlab.linalg.couplings import Coupling
from nonlinlab.linalg.cpu.dropout import drop
from nonlinlab.linalg.messages import gated_messages, rectified_messages
from nonlinlab.linalg.quadratic import product_of_factors


def call_every_kernel(size: int) -> None:
    x, nodes, ones = torch.randn(size, 16, requires_grad=True), torch.arange(size), torch.ones(size, 2)
    a = SparseMatrix(nodes, nodes, torch.ones(size), size)
    gathered = a @ x + rectified_messages(a, x, ones, x[:2])
    gates, _ = projector(*contrasts(a.links, x.repeat(1, 2), ones, x[:2, :8], torch.ones(8)), a.links.elimination)
    gathered = gated_messages(a, gathered, gates, nodes, ones, x[:2])
    gathered = product_of_factors(gathered, x[:32], x[:32, 0])
    diagonalize(spectral_map(gathered, nodes // 32), nodes // 32).sum().backward()
    Coupling(nodes, None, size, (1,)).inner_products(x[None], x[None, :, :1]).sum().backward()
    drop(x, 0.5, 0)
    return_probabilities(nodes.expand(2, -1), size, 2)


if __name__ == "__main__":
    call_every_kernel(64)
    call_every_kernel(4096)  # which takes threads
