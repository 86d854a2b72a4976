"""How many of BREC's pairs of graphs an untrained model tells apart.

    python scripts/brec.py DIR model=projector_gnn seed=0

DIR holds graph6 files with each pair on consecutive lines. Further arguments are those of train.py.
"""

import sys
from pathlib import Path

import networkx as nx
import numpy as np
import torch
from rich.console import Console
from rich.table import Table

from nonlinlab.config import Composer, validate
from nonlinlab.data import Spec
from nonlinlab.inference.assembly import build_model

COPIES = 4  # renumbered ones of each graph, which show how far rounding alone moves its output
MARGIN = 100  # times that, for two graphs to count as different


def outputs(model: torch.nn.Module, graph: nx.Graph) -> torch.Tensor:
    """A row for each renumbered copy, and a last one for the control."""
    edges, nodes = torch.tensor(list(graph.to_directed().edges)).T, len(graph)
    copies = [torch.randperm(nodes)[edges][:, torch.randperm(edges.shape[1])] for _ in range(COPIES + 1)]
    return torch.cat([model(torch.ones(nodes, 1).double(), copy) for copy in copies])


def differ(first: torch.Tensor, second: torch.Tensor) -> tuple[bool, bool]:
    """Whether the two graphs do, and whether the first differs from its own further copy by the same rule."""
    rounding = max((part[:COPIES] - part[0]).abs().max() for part in (first, second))
    least = MARGIN * max(rounding, torch.finfo(first.dtype).eps * first.abs().max())
    return tuple(bool((other[-1] - first[0]).abs().max() > least) for other in (second, first))


if __name__ == "__main__":
    if len(sys.argv) < 2 or not (files := sorted(Path(sys.argv[1]).glob("*.g6"))):
        sys.exit(__doc__)
    config = validate(Composer().compose(sys.argv[2:]))
    torch.manual_seed(config.seed)
    torch.set_num_threads(1)
    model = build_model(config.model, Spec("graphs", "classes", in_channels=1, out_channels=16))
    model.double().eval().requires_grad_(False)
    counts = {}
    for file in files:
        results = [outputs(model, graph) for graph in nx.read_graph6(file)]
        counts[file.stem] = np.sum([(1, *differ(*pair)) for pair in zip(results[::2], results[1::2], strict=True)], 0)
    table = Table("Family", "Pairs", "Told apart", "Controls told apart")
    for name, row in (counts | {"all": sum(counts.values())}).items():
        table.add_row(name, *map(str, row))
    Console().print(table)
