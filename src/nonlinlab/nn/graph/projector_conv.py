"""The projector layer."""

import torch
from torch import Tensor, nn

from nonlinlab.linalg import SparseMatrix, projector
from nonlinlab.linalg.contrasts import contrasts
from nonlinlab.linalg.indexing import add_rows
from nonlinlab.linalg.links import Links
from nonlinlab.linalg.messages import gated_messages
from nonlinlab.linalg.quadratic import factors, product_of_factors
from nonlinlab.linalg.segments import Membership
from nonlinlab.linalg.tracing import is_traced
from nonlinlab.nn.diagnostics import Leverages, is_observed, report
from nonlinlab.nn.graph.encoding import embedding_table
from nonlinlab.nn.graph.layer import GraphLayer
from nonlinlab.nn.graph.normalisation import BatchNorm
from nonlinlab.nn.options import one_of, pointwise, require_counts

_RIDGE = 1e-3
_FIRST_GAIN = 0.1  # a residual network then starts close to linear, and generalises better


class LearnedProjector(nn.Module):
    """The `projector` of `channels` matrices whose entries are linear in the features, standardised over the batch.

    The matrices start close to the incidence matrix, with masses that reach over about 1 to 20 nodes. Their parameters
    are no `weight`, so Muon leaves them to AdamW and does not even out their scales.
    """

    signs: Tensor

    def __init__(self, in_channels: int, channels: int, edge_channels: int) -> None:
        super().__init__()
        require_counts(channels=channels)
        spread = torch.tensor([0.2, 0.2, 0.2, 1.0]).repeat_interleave(channels) / (3 * in_channels) ** 0.5
        self.of_nodes = nn.Parameter(torch.randn(in_channels, 4 * channels) * spread)
        halves = channels - channels // 2, channels // 2
        # A contrast across each link, or a sum, which sees odd cycles.
        self.register_buffer("signs", torch.tensor([-1.0] * halves[0] + [1.0] * halves[1]), persistent=False)
        mu = torch.cat([torch.logspace(-1.3, 0, count) for count in halves])
        self.bias = nn.Parameter(nn.functional.pad(mu, (2 * channels, channels)))
        self.of_edges = nn.Parameter(0.1 * torch.randn(edge_channels, channels)) if edge_channels else None
        self.link_norm, self.node_norm = BatchNorm(2 * channels, affine=False), BatchNorm(2 * channels, affine=False)

    def forward(self, x: Tensor, links: Links, edge_attr: Tensor) -> tuple[Tensor, Tensor]:
        """[links, 2 channels] and [nodes, 2 channels]."""
        table = x.new_empty(0, len(self.signs)) if self.of_edges is None else self.of_edges
        entries = contrasts(links, torch.addmm(self.bias, x, self.of_nodes), edge_attr, table, self.signs)
        of_links, of_nodes = projector(*entries, links.elimination, ridge=_RIDGE)
        if is_observed(self):
            report(self, _leverages(links, *entries[:3], of_links, of_nodes))
        return self.link_norm(of_links.to(self.bias.dtype)), self.node_norm(of_nodes.to(self.bias.dtype))


def _leverages(links: Links, alpha: Tensor, beta: Tensor, mu: Tensor, *results: Tensor) -> Leverages:
    of_links, of_nodes = (part[:, : mu.shape[1]] for part in results)
    squares = add_rows(torch.zeros_like(mu), links.ends.flatten(), torch.cat([alpha, beta]).square())
    return Leverages(links.ends, of_links, of_nodes, of_nodes * (1 + squares / (mu.square() + _RIDGE)))


class ProjectorConv(GraphLayer):
    """(z W₁ ⊙ σ(z W₂)) W₃, with zᵢ = LayerNorm(xᵢ + pᵢ Wₙ + Σⱼ Aᵢⱼ xⱼ ⊙ (g + pᵢⱼ Wₑ + eᵢⱼ E)).

    pᵢ and pᵢⱼ are a `LearnedProjector`'s results for a node and for a pair of neighbours.

    Args:
        projectors: the number of matrices that are decomposed.
        svd: "none" leaves out pᵢ and pᵢⱼ.
        activation: σ. By default there is none.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        edge_channels: int = 0,
        adjacency: str = "raw",
        projectors: int = 8,
        svd: str = "projector",
        activation: str = "identity",
    ) -> None:
        super().__init__(in_channels, out_channels, adjacency)
        if in_channels < 2:
            raise ValueError("ProjectorConv normalises over its input's channels, so it needs two. Set embed=true")
        require_counts(projectors=projectors)
        self.edge_channels, self.eliminates = edge_channels, one_of("svd", svd, ("projector", "none")) != "none"
        self.edge_embedding = embedding_table(edge_channels, in_channels) if edge_channels else None
        self.gate = nn.Parameter(torch.randn(in_channels) * (0.1 if edge_channels else 1.0))
        if self.eliminates:
            self.projector = LearnedProjector(in_channels, projectors, edge_channels)
            self.to_gates, self.to_nodes = (nn.Linear(2 * projectors, in_channels, bias=False) for _ in range(2))
        self.factors = nn.Linear(in_channels, 2 * out_channels)
        self.activation, self.out = pointwise(activation), nn.Linear(out_channels, out_channels, bias=False)
        self.out.weight.data.mul_(_FIRST_GAIN)

    def transform(self, x: Tensor, a: SparseMatrix, batch: Membership, edge_attr: Tensor | None = None) -> Tensor:
        features = x.new_empty(a.rows.shape[0], 0) if edge_attr is None else edge_attr
        embedding = x.new_empty(0, len(self.gate)) if self.edge_embedding is None else self.edge_embedding
        if self.eliminates:
            of_links, of_nodes = self.projector(x, a.links, features)
            gates = torch.addmm(self.gate, of_links, self.to_gates.weight.T)
            z = gated_messages(a, x, gates, a.links.of_edge, features, embedding)
            add = z.addmm if is_traced() else z.addmm_  # vmap has no rule for the second
            z = add(of_nodes.to(z.dtype), self.to_nodes.weight.T.to(z.dtype))
        else:
            z = gated_messages(a, x, self.gate[None], torch.zeros_like(a.rows, dtype=torch.long), features, embedding)
        if isinstance(self.activation, nn.Identity):
            return self.out(product_of_factors(z, self.factors.weight, self.factors.bias))
        left, right = factors(z, self.factors.weight, self.factors.bias)
        return self.out(left * self.activation(right))
