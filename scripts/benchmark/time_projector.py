"""`projector` against a padded dense inverse, how it grows, and an epoch of `projector_gnn` against one of `gine`."""

import json
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import torch
from measuring import header, milliseconds, python, row

from nonlinlab.data import read_graphs, read_nodes
from nonlinlab.linalg import Elimination, elimination_ranks, projector

CHANNELS, GRAPHS, EPOCHS = 16, 128, 10


def padded(alpha, beta, mu, values, edges: torch.Tensor, graph: torch.Tensor, place: torch.Tensor):
    """`projector` through `torch.linalg.inv` in float64, with each graph padded to the largest."""
    alpha, beta, mass = alpha.double(), beta.double(), mu.double() ** 2 + 1e-3
    count, size, (i, j), of_edge = int(graph[-1]) + 1, int(place.max()) + 1, place[edges], graph[edges[0]]
    b = torch.eye(size).to(mass)[None, ..., None].repeat(count, 1, 1, CHANNELS)
    b[graph, place, place] = mass
    for rows, columns, entries in ((i, i, alpha**2), (j, j, beta**2), (i, j, alpha * beta), (j, i, alpha * beta)):
        b.index_put_((of_edge, rows, columns), entries, accumulate=True)
    g = torch.linalg.inv(b.movedim(3, 1))
    given = mass.new_zeros(count, size, CHANNELS).index_put((graph, place), mass * values)
    own, across = g[graph, :, place, place], g[of_edge, :, i, j]
    first, second = own[edges]
    of_edges = alpha**2 * first + beta**2 * second + 2 * alpha * beta * across, across / (first * second).sqrt()
    return torch.cat(of_edges, 1).float(), torch.cat(
        [mass * own, (g @ given.mT[..., None])[graph, :, place, 0]], 1
    ).float()


def step(function, inputs: list[torch.Tensor]) -> None:
    results = function(*inputs)
    torch.autograd.grad(results, inputs, results)


def entries(edges: torch.Tensor, nodes: int) -> list[torch.Tensor]:
    rows = edges.shape[1], edges.shape[1], nodes, nodes
    return [torch.randn(count, CHANNELS, device=edges.device, requires_grad=True) for count in rows]


def once_each(edges: np.ndarray, nodes: int, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(edges[:, (edges[0] < edges[1]) & (edges[1] < nodes)]).contiguous().to(device)


def against_padding(data: Path, device: torch.device) -> None:
    header(f"{GRAPHS} graphs", "`projector`, ms", "Padded `inv`, ms", "Ratio", "Ordering, ms", "Planning, ms")
    for name in ("tables/zinc12k", "tu/NCI1", "tu/IMDB-BINARY"):
        graphs = read_graphs(str(data / name))
        nodes, graph = int(graphs.ptr[GRAPHS]), torch.repeat_interleave(torch.from_numpy(graphs.sizes[:GRAPHS]))
        edges, place = once_each(graphs.edges, nodes, device), torch.arange(nodes) - torch.from_numpy(graphs.ptr)[graph]
        order, inputs = partial(elimination_ranks, edges, nodes), entries(edges, nodes)
        plan = partial(Elimination, edges, nodes, order())
        ways = (
            partial(projector, edge_index=plan()),
            partial(padded, edges=edges, graph=graph.to(device), place=place.to(device)),
        )
        torch.testing.assert_close(*(way(*inputs) for way in ways))
        ours, theirs = milliseconds(*(partial(step, way, inputs) for way in ways), seconds=5)
        row(Path(name).name, ours, theirs, f"**{theirs / ours:.0f}×**", *milliseconds(order, plan, seconds=0.2))


def one_graph(data: Path, device: torch.device) -> None:
    header("One graph", "Ordering, ms", "Planning, ms", "`projector`, ms")
    graphs = {
        f"A chain of {n:,} nodes": (np.stack([np.arange(n - 1), np.arange(1, n)]), n) for n in (10**4, 10**5, 10**6)
    }
    for name in ("minesweeper", "tolokers"):
        graph = read_nodes(str(data / f"nodes/{name}.npz"))
        graphs[name] = graph.edges, len(graph)
    for name, (listed, nodes) in graphs.items():
        edges, began, ranks = once_each(listed, nodes, device), time.perf_counter(), None
        with suppress(ValueError):
            ranks = elimination_ranks(edges, nodes)
        if ranks is None:
            row(name, 1e3 * (time.perf_counter() - began), "refused", "")
            continue
        plan = partial(Elimination, edges, nodes, ranks)
        both = partial(step, partial(projector, edge_index=plan()), entries(edges, nodes))
        row(name, *milliseconds(partial(elimination_ranks, edges, nodes), plan, both))


def epochs(data: Path) -> None:
    header("An epoch on ZINC", "`projector_gnn`, s", "`gine`, s", "Ratio", "Parameters")
    shared = f"data.path={data}/tables/zinc12k trainer=cpu logger=none test=false trainer.max_epochs={EPOCHS}".split()
    for threads in (1, 2):
        summaries = []
        for model in ("projector_gnn", "gine"):
            with tempfile.TemporaryDirectory() as root:
                words = ["experiment=zinc", f"model={model}", "model.readout=last", f"threads={threads}", *shared]
                python("-m", "nonlinlab", "train", *words, f"output_dir={root}")
                summaries.append(json.loads(Path(root, "summary.json").read_text()))
        ours, theirs = (summary["seconds"] / EPOCHS for summary in summaries)
        sizes = " and ".join(f"{summary['parameters']:,}" for summary in summaries)
        row(f"{threads} thread{'s' * (threads > 1)}", ours, theirs, f"{ours / theirs:.2f}×", sizes)


def run(data: Path, device: torch.device) -> None:
    torch.manual_seed(0)
    against_padding(data, device)
    one_graph(data, device)
    epochs(data)
