"""Time and memory of a training step as graphs grow. Each size gets a fresh process."""

import sys
import time
from pathlib import Path

import torch
from measuring import header, python, row

from nonlinlab.config import Composer, validate
from nonlinlab.data import Spec
from nonlinlab.inference.assembly import build_model

CASES = {
    "One graph, 100,000 nodes": "1x100000",
    "One graph, 1,000,000 nodes": "1x1000000",
    "1,000 graphs of 30 nodes": "1000x30",
    "The same, and one of 5,000": "1000x30+1x5000",
    "10,000 graphs of 30 nodes": "10000x30",
}


def step_seconds(case: str) -> float:
    """`diag_gnn` at H = 64, with ten edges and 64 features a node."""
    sizes = torch.cat([torch.full((int(n),), int(size)) for n, size in (part.split("x") for part in case.split("+"))])
    batch = torch.repeat_interleave(sizes)
    starts = (sizes.cumsum(0) - sizes)[batch].repeat_interleave(10)
    sources = starts + (torch.rand(len(starts)) * sizes[batch].repeat_interleave(10)).long()
    edges = torch.stack([sources, torch.arange(len(batch)).repeat_interleave(10)])
    del starts, sources
    model = build_model(
        validate(Composer().compose(["model.hidden_channels=64"])).model, Spec("graphs", "classes", 64, 2)
    )
    x, optimizer = torch.randn(len(batch), 64), torch.optim.AdamW(model.parameters())
    for _ in range(2):
        began = time.perf_counter()
        optimizer.zero_grad()
        model(x, edges, batch).square().sum().backward()
        optimizer.step()
    return time.perf_counter() - began


def run(data: Path, device: torch.device) -> None:
    header("Training step, H = 64, ten edges a node", "Seconds", "Peak MB of the process")
    for label, case in CASES.items():
        _, memory, output = python("time_scale.py", case)
        row(label, float(output.split()[-1]), memory)


if __name__ == "__main__":
    print(step_seconds(sys.argv[1]))
