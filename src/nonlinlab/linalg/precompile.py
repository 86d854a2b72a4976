"""`python -m nonlinlab.linalg.precompile` fills Numba's cache, so that the first run does not wait for it."""

import torch

from nonlinlab.linalg import SparseMatrix, diagonalize, return_probabilities, spectral_map
from nonlinlab.linalg.messages import rectified_messages

if __name__ == "__main__":
    x, nodes = torch.randn(4096, 16, requires_grad=True), torch.arange(4096)
    a = SparseMatrix(nodes, nodes, torch.ones(4096), 4096)
    gathered = a @ x + rectified_messages(a, x, torch.ones(4096, 2), x[:2])
    diagonalize(spectral_map(gathered, nodes // 32), nodes // 32).sum().backward()
    return_probabilities(nodes.expand(2, -1), 4096, 2)
