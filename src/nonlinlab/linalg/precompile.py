"""`python -m nonlinlab.linalg.precompile` fills Numba's cache, so that the first run does not wait for it."""

import torch

from nonlinlab.linalg import SparseMatrix, diagonalize, spectral_map

if __name__ == "__main__":
    x, nodes = torch.randn(4096, 16, requires_grad=True), torch.arange(4096)
    gathered = SparseMatrix(nodes, nodes, torch.ones(4096), 4096) @ x
    diagonalize(spectral_map(gathered, nodes // 32), nodes // 32).sum().backward()
