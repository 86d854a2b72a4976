"""What all graph layers share: the adjacency matrix and the call signature."""

import torch
from torch import Tensor, nn

from nonlinlab.linalg import SparseMatrix
from nonlinlab.linalg.indexing import add_rows, take_rows
from nonlinlab.linalg.segments import Membership
from nonlinlab.linalg.tracing import is_traced
from nonlinlab.nn.options import one_of, require_counts

ADJACENCIES = ("raw", "normalised", "normalized")


def adjacency_matrix(
    edge_index: Tensor, edge_weight: Tensor | None, num_nodes: int, kind: str, ranks: Tensor | None = None
) -> SparseMatrix:
    """A, or D^-½ (A + I) D^-½ with D the row sums of |A| + I. A self-loop is added to, never replaced."""
    sources, targets = edge_index
    if edge_weight is not None and edge_weight.shape != sources.shape:
        raise ValueError(f"edge_weight must be [{len(sources)}], one for each edge, not {list(edge_weight.shape)}")
    weights = torch.ones_like(sources, dtype=torch.float64) if edge_weight is None else edge_weight.double()
    if kind == "raw":
        return SparseMatrix(targets, sources, weights, num_nodes, ranks)
    inverse_root = add_rows(weights.new_ones(num_nodes), targets, weights.abs()).rsqrt()
    weights = weights * take_rows(inverse_root, targets) * take_rows(inverse_root, sources)
    nodes = torch.arange(num_nodes, device=edge_index.device)
    entries = torch.cat([targets, nodes]), torch.cat([sources, nodes]), torch.cat([weights, inverse_root.square()])
    return SparseMatrix(*entries, num_nodes, ranks)


def for_entries(a: SparseMatrix, edge_attr: Tensor) -> Tensor:
    """With zeros for the self-loops that normalising has added."""
    added = a.rows.shape[0] - edge_attr.shape[0]
    return nn.functional.pad(edge_attr, (0, 0, 0, added)) if added else edge_attr


def require_features(module: nn.Module, name: str, features: Tensor | None, rows: int, channels: int) -> None:
    if features is not None and not channels:
        raise ValueError(f"this {type(module).__name__} takes no {name}, which would be dropped")
    if channels and (features is None or features.shape != (rows, channels)):
        found = "none" if features is None else list(features.shape)
        raise ValueError(f"this {type(module).__name__} needs {name} of [{rows}, {channels}], but got {found}")


def batch_and_weights(
    x: Tensor, edge_index: Tensor | SparseMatrix, third: Membership, edge_weight: Tensor | None
) -> tuple[Membership, Tensor | None]:
    """Tell what a call's third argument is. A layer that never reads `batch` would drop weights given there."""
    if not isinstance(third, Tensor):
        return third, edge_weight
    if third.is_floating_point() and edge_weight is None:
        return None, third
    fits = third.shape == x.shape[:1] and not third.is_floating_point()
    # Whole-number weights would fit too. Only their values tell, which the compiler cannot read.
    if fits and isinstance(edge_index, Tensor) and not is_traced() and edge_index.shape[1] == len(x):
        fits = torch.equal(*third[edge_index])
    if not fits:
        raise ValueError(f"batch must name the graph of each of the {len(x)} nodes; give weights as edge_weight=")
    return third, edge_weight


class GraphLayer(nn.Module):
    """A layer from [nodes, in_channels] to [nodes, out_channels]. Subclasses write `transform`.

    One that uses edge features sets `edge_channels`. Its `transform` then gets `edge_attr`, a row for each entry of A.
    """

    edge_channels = 0

    def __init__(self, in_channels: int, out_channels: int, adjacency: str) -> None:
        super().__init__()
        require_counts(in_channels=in_channels, out_channels=out_channels)
        self.adjacency = one_of("adjacency", adjacency, ADJACENCIES)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor | SparseMatrix,
        batch: Membership = None,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
    ) -> Tensor:
        """Messages flow from `edge_index[0]` to `edge_index[1]`, as in PyG. A `SparseMatrix` is used as it is.

        Floating-point numbers in the place of `batch` are the edges' weights, where PyG's `GCNConv` has them.
        """
        batch, edge_weight = batch_and_weights(x, edge_index, batch, edge_weight)
        edges = edge_index.shape[1] if isinstance(edge_index, Tensor) else edge_index.rows.shape[0]
        require_features(self, "edge_attr", edge_attr, edges, self.edge_channels)
        if isinstance(edge_index, Tensor):
            edge_index = adjacency_matrix(edge_index, edge_weight, len(x), self.adjacency)
        elif edge_weight is not None:
            raise ValueError("a SparseMatrix holds its own weights, so it takes no edge_weight")
        if edge_attr is None:
            return self.transform(x, edge_index, batch)
        return self.transform(x, edge_index, batch, edge_attr=for_entries(edge_index, edge_attr))  # type: ignore[call-arg]

    def transform(self, x: Tensor, a: SparseMatrix, batch: Membership) -> Tensor:
        raise NotImplementedError


def propagate(a: SparseMatrix, x: Tensor, *linears: nn.Linear) -> list[Tensor]:
    """A X Wᵀ + b for each linear map, multiplying by A on the narrower side."""
    if x.shape[1] <= 2 * sum(linear.out_features for linear in linears):
        gathered = a.multiply(x)
        return [nn.functional.linear(gathered, linear.weight, linear.bias) for linear in linears]
    products = [a.multiply(nn.functional.linear(x, linear.weight)) for linear in linears]
    return [z if linear.bias is None else z + linear.bias for z, linear in zip(products, linears, strict=True)]
