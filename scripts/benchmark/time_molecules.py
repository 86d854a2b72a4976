"""What training on molecules is made of, each against its usual form; and how reading and an epoch grow."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import torch_geometric as pyg
from measuring import header, milliseconds, python, row

from nonlinlab import nn
from nonlinlab.data import read_smiles
from nonlinlab.linalg import return_probabilities
from nonlinlab.training.muon import Muon, hidden_matrices

WIDTH, SAMPLE = 64, 2000


def pairs(table: Path):
    """Each piece of work, with our call and the usual one."""
    smiles = pd.read_csv(table)["smiles"]
    yield (
        f"Reading {SAMPLE:,} SMILES; PyG's `from_smiles`",
        lambda: read_smiles(str(table), label="HIV_active"),
        lambda: [pyg.utils.from_smiles(text) for text in smiles],
    )

    data = read_smiles(str(table), label="HIV_active")
    collate = data.encode(data.describe(np.arange(SAMPLE)))
    singles = [collate(np.array([k])) for k in range(SAMPLE)]
    graphs = [pyg.data.Data(edge_index=one.inputs["edge_index"], num_nodes=len(one.x)) for one in singles]
    transform, edges = pyg.transforms.AddRandomWalkPE(16), torch.from_numpy(data.edges)
    yield (
        "Their random-walk encoding; PyG's `AddRandomWalkPE`",
        lambda: return_probabilities(edges, int(data.ptr[-1]), 16),
        lambda: [transform(graph) for graph in graphs],
    )

    inputs = collate(np.arange(64)).inputs
    x, edge_index, edge_attr = torch.randn(len(inputs["x"]), WIDTH), inputs["edge_index"], inputs["edge_attr"]
    layer, theirs = nn.GINEConv(WIDTH, WIDTH, edge_attr.shape[1]), pyg.nn.GINEConv(torch.nn.Identity())
    forwards = (
        lambda: layer(x, edge_index, edge_attr=edge_attr),
        lambda: layer.mlp(theirs(x, edge_index, edge_attr @ layer.edge_embedding)),
    )
    torch.testing.assert_close(*(forward() for forward in forwards), rtol=1e-4, atol=1e-4)
    x.requires_grad_()
    yield "`GINEConv` on 64 of them, with its gradient; PyG's", *(lambda f=f: f().sum().backward() for f in forwards)

    network = nn.GraphNetwork(WIDTH, WIDTH, 1, 4, nn.GINEConv)
    for parameter in network.parameters():
        parameter.grad = torch.randn_like(parameter)
    muons = Muon(network.parameters(), network, fused=True), torch.optim.Muon(hidden_matrices(network))
    yield "A step of Muon for four such layers; torch's", *(muon.step for muon in muons)


def run(data: Path, device: torch.device) -> None:
    hiv = pd.read_csv(data / "smiles/HIV.csv")
    with tempfile.TemporaryDirectory() as root:
        table = Path(root, "table.csv")
        hiv.sample(SAMPLE, random_state=0).to_csv(table, index=False)
        header("Molecules of HIV; the peer", "Ours, ms", "Peer, ms", "Ratio")
        for label, *calls in pairs(table):
            mine, usual = milliseconds(*calls)
            row(label, mine, usual, f"**{usual / mine:.1f}×**")

        header("Reading HIV and one epoch of `gine`", "Whole command, s", "The epoch, s", "Peak MB of the process")
        for share in (0.1, 1, 10):
            rows, folder = hiv.sample(frac=share, replace=share > 1, random_state=0), Path(root, str(share))
            rows.to_csv(table, index=False)
            words = ["model=gine", "data=smiles", f"data.path={table}", "data.label=HIV_active", "trainer.max_epochs=1"]
            seconds, memory, _ = python(
                "-m", "nonlinlab", "train", "trainer=cpu", "logger=none", *words, f"output_dir={folder}"
            )
            row(f"{len(rows):,} rows", seconds, json.loads((folder / "summary.json").read_text())["seconds"], memory)
