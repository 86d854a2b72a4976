"""DiagonalizeGNN's layer."""

import torch
from torch import Tensor, nn

from nonlinlab.linalg import SparseMatrix, diagonalize, stock_diagonalize
from nonlinlab.linalg.diagonalization import Sign
from nonlinlab.linalg.segments import Membership
from nonlinlab.nn.diagnostics import Decomposition, report
from nonlinlab.nn.graph.layer import GraphLayer, propagate
from nonlinlab.nn.graph.normalisation import NORMALISATIONS, normalise
from nonlinlab.nn.options import one_of, require_counts


class DiagonalizeConv(GraphLayer):
    """UΣ of each graph's M = norm(norm(A X Wᵀ + b₁) − A X Vᵀ + b₂).

    Sections V and XIV of Diamond, "Learnable Global Layerwise Nonlinearities Without Activation Functions".

    Args:
        normalisation: divide each "row" or each "graph" by its norm plus `eps`, or "none".
        regularisation: λ of the penalty λ(‖W‖ + ‖V‖ + ‖b₁‖ + ‖b₂‖).
        regularise: leave the penalty for the "loss" to collect from `penalty()`, or add it to the "output" as
            the paper's text says.
        svd: "stable" is `nonlinlab.linalg.diagonalize`, which takes `sign`, `rank` and `damping`; "stock" is
            `torch.linalg.svd`; "none" returns M.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        adjacency: str = "raw",
        bias: bool = True,
        normalisation: str = "row",
        eps: float = 1e-6,
        regularisation: float = 0.0,
        regularise: str = "loss",
        svd: str = "stable",
        sign: Sign = "hard",
        rank: int | None = None,
        damping: float = 1e-4,
    ) -> None:
        super().__init__(in_channels, out_channels, adjacency)
        self.normalisation, self.eps = one_of("normalisation", normalisation, NORMALISATIONS), float(eps)
        self.regularisation = float(regularisation)
        self.regularise = one_of("regularise", regularise, ("loss", "output"))
        self.w = nn.Linear(in_channels, out_channels, bias=False)
        self.v = nn.Linear(in_channels, out_channels, bias=False)
        self.b1 = nn.Parameter(torch.zeros(out_channels)) if bias else None
        self.b2 = nn.Parameter(torch.zeros(out_channels)) if bias else None
        self.svd = one_of("svd", svd, ("stable", "stock", "none"))
        self.sign, self.rank, self.damping = sign, rank, float(damping)
        one_of("sign", sign, ("hard", "smooth"))
        if rank is not None:
            require_counts(rank=rank)
        if svd == "stock" and (sign != "hard" or rank is not None):
            raise ValueError("sign and rank are options of svd=stable, not of svd=stock")

    def transform(self, x: Tensor, a: SparseMatrix, batch: Membership) -> Tensor:
        z, contrast = propagate(a, x, self.w, self.v)
        z = normalise(z if self.b1 is None else z + self.b1, batch, self.normalisation, self.eps) - contrast
        m = normalise(z if self.b2 is None else z + self.b2, batch, self.normalisation, self.eps)
        y = m if self.svd == "none" else self._diagonalize(m, batch)
        return y + self._regulariser() if self.regularise == "output" else y

    def penalty(self) -> Tensor | float:
        """What to add to the loss."""
        return self._regulariser() if self.regularise == "loss" and self.regularisation else 0.0

    def _diagonalize(self, m: Tensor, batch: Membership) -> Tensor:
        if self.svd == "stock":
            y = stock_diagonalize(m, batch)
        else:
            y = diagonalize(m, batch, rank=self.rank, sign=self.sign, damping=self.damping)
        report(self, Decomposition(m, batch, signed_output=y))
        return y

    def _regulariser(self) -> Tensor:
        return self.regularisation * torch.stack([torch.linalg.vector_norm(p) for p in self.parameters()]).sum()
