"""The readers, and the commands other than training."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from measuring import header, milliseconds, python, row

from nonlinlab.data import read_graphs
from nonlinlab.runs import RunFolder


def write_formats(root: Path, graphs: int) -> dict[str, Path]:
    """Rings of 25 nodes with three features."""
    x, labels = np.random.default_rng(0).normal(size=(graphs, 25, 3)).round(4), np.arange(graphs) % 2
    node = np.arange(25 * graphs)
    after = node - node % 25 + (node + 1) % 25
    tables = {
        "nodes": pd.DataFrame(x.reshape(-1, 3), columns=list("abc")).assign(graph_id=node // 25, node_id=node),
        "edges": pd.DataFrame({"source": node, "target": after}),
        "graphs": pd.DataFrame({"graph_id": range(graphs), "label": labels}),
    }
    paths = {name: root / f"{name}{graphs}" for name in ("TU", "CSV", "Parquet")}
    for path in paths.values():
        path.mkdir()
    for name, table in tables.items():
        table.to_csv(paths["CSV"] / f"{name}.csv", index=False)
        table.to_parquet(paths["Parquet"] / f"{name}.parquet")
    edges = np.c_[np.r_[node, after], np.r_[after, node]] + 1
    parts = {"A": edges, "graph_indicator": node // 25 + 1, "node_attributes": x.reshape(-1, 3), "graph_labels": labels}
    for part, values in parts.items():
        pd.DataFrame(values).to_csv(paths["TU"] / f"T_{part}.txt", header=False, index=False)
    ring = np.roll(np.eye(25, dtype=bool), 1, 0)
    np.savez(root / f"{graphs}.npz", A=np.broadcast_to(ring | ring.T, (graphs, 25, 25)), X=x, y=labels)
    return paths | {"Dense npz": root / f"{graphs}.npz"}


def run(data: Path, device: torch.device) -> None:
    with tempfile.TemporaryDirectory() as name:
        root, source = Path(name), data / "tu/NCI1"
        header("Reading", "100,000 nodes, ms", "1,000,000 nodes, ms")
        small, large = write_formats(root, 4000), write_formats(root, 40_000)
        for kind in small:
            row(kind, *milliseconds(*(partial(read_graphs, str(paths[kind])) for paths in (small, large))))

        nonlinlab = partial(python, "-m", "nonlinlab")
        nonlinlab("train", "data=graphs", f"data.path={source}", "debug=default", f"output_dir={root}/run")
        nonlinlab("train", "logger=none", f"output_dir={root}/default")
        for number in range(500):
            copy = RunFolder(shutil.copytree(root / "default", root / "many" / str(number)))
            copy.write_summary(copy.summary() | {"name": f"model{number % 10}", "seed": number // 10})
        header("Command", "Seconds")
        row("`--help`", nonlinlab("--help")[0])
        row("A misspelt key", nonlinlab("train", "model.hiden_channels=8", code=2)[0])
        row("`evaluate`, NCI1", nonlinlab("evaluate", f"run={root}/run")[0])
        row(
            "`predict`, all 4,110 graphs of NCI1",
            nonlinlab("predict", f"run={root}/run", f"input={source}", f"output={root}/p.csv")[0],
        )
        row("`report`, one run", nonlinlab("report", root / "default")[0])
        row("`report`, 500 runs", nonlinlab("report", root / "many")[0])
