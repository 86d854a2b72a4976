import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.calculators.singlepoint import SinglePointCalculator

from nonlinlab.cli import main

ROOT = Path(__file__).resolve().parents[1]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
GRAPH_MODELS = ["projector_gnn", "diag_gnn", "spectral_gnn", "gcn", "gin", "gine", "linear"]
AUROC = "+task.metrics.roc_auc={_target_:torchmetrics.AUROC,task:multiclass}"
FEW = ["data.num_train=33", "data.num_val=9", "data.num_test=9"]


def lacking(reason):
    (pytest.fail if os.environ.get("NONLINLAB_NO_SKIPS") == "1" else pytest.skip)(reason)


def start(*words, **env):
    """The real command in a process group of its own, able to import the test plug-ins."""
    environment = {k: v for k, v in (os.environ | {"PYTHONPATH": str(ROOT / "tests")} | env).items() if v is not None}
    return subprocess.Popen(
        [sys.executable, "-m", "nonlinlab", *map(str, words)],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def finish(process, code=0):
    try:
        output = process.communicate(timeout=180)[0]
    finally:
        process.kill()
    assert process.returncode == code, output
    return output


def wait_until(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.005)


def untimed(folder):
    rows = [{key: value for key, value in row.items() if not key.startswith("time/")} for row in folder.metrics()]
    return [{key: repr(value) for key, value in sorted(row.items())} for row in rows]


def weights(path):
    return torch.load(path, weights_only=True)["state_dict"]


def assert_same_run(actual, expected):
    assert untimed(actual) == untimed(expected)
    for name in ("last_path", "best_path"):
        torch.testing.assert_close(weights(getattr(actual, name)), weights(getattr(expected, name)), rtol=0, atol=0)
    assert actual.summary()["test/loss"] == expected.summary()["test/loss"]


def random_graph(sizes, channels, dtype=torch.float64):
    """Features, edges and batch vector of graphs of these sizes."""
    batch = torch.repeat_interleave(torch.tensor(sizes))
    linked = (torch.rand(len(batch), len(batch)) < 0.25) & (batch[:, None] == batch)
    return torch.randn(len(batch), channels, dtype=dtype), (linked | linked.T).nonzero().T, batch


def molecule_tables(count=24):
    """Made-up chains of atoms, as the three tables of `data=graphs`."""
    rng = np.random.default_rng(0)
    nodes, edges, graphs = [], [], []
    for g in range(count):
        size = int(rng.integers(3, 7))
        elements = rng.choice(["C", "N", "O"] if g else ["C"], size)
        nodes += [(f"m{g}", f"a{i}", round(rng.normal(), 2), elements[i]) for i in range(size)]
        edges += [(f"m{g}", f"a{i}", f"a{i + 1}", 1 + 0.5 * int(rng.integers(3))) for i in range(size - 1)]
        graphs.append((f"m{g}", "toxic" if g % 2 else "safe"))
    return {
        "nodes": pd.DataFrame(nodes, columns=["graph_id", "node_id", "charge", "element"]),
        "edges": pd.DataFrame(edges, columns=["graph_id", "source", "target", "weight"]),
        "graphs": pd.DataFrame(graphs, columns=["graph_id", "label"]),
    }


def smiles_table():
    """Chains on eight scaffolds, with a made-up scalar and two binary labels, of which some are missing."""
    cores = ["c1ccccc1", "C1CCCCC1", "c1ccncc1", "C1CCOC1", "c1ccsc1", "C1CC1", "C1CCNCC1", "c1ccoc1"]
    tails = ["", "C", "CO", "CC=O", "CCN"]
    table = pd.DataFrame({"smiles": [core + tail for core in cores for tail in tails]})
    rows = np.arange(len(table))
    return table.assign(
        size=table["smiles"].str.len() + np.sin(rows).round(2),
        aromatic=np.where(rows % 7 == 3, np.nan, table["smiles"].str.contains("c")),
        oxygen=np.where(rows % 6 == 1, np.nan, table["smiles"].str.contains("O")),
    )


def write_tables(folder, tables, **options):
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False, **options)
    return folder


def path_tables(count=12, **columns):
    """A path of nodes, as the two tables of `data=nodes`."""
    nodes = {"id": range(count), "size": np.sin(np.arange(count)).round(3), "label": list("ab" * (count // 2))}
    edges = {"source": range(count - 1), "target": range(1, count)}
    return {"nodes": pd.DataFrame(nodes | columns), "edges": pd.DataFrame(edges)}


def water_frames(count, properties="forces:R:3", comment="", seed=0, scale=1.0):
    """Extended XYZ, in which the k-th property after the positions is k in every entry."""
    rng, text = np.random.default_rng(seed), ""
    for _ in range(count):
        text += f"3\nProperties=species:S:1:pos:R:3:{properties} {comment}\n"
        for element, position in zip("OHH", scale * (0.8 * np.eye(3) + rng.normal(0, 0.05, (3, 3))), strict=True):
            values = [*position, *np.repeat(1.0 + np.arange(properties.count(":R:")), 3)]
            text += element + "".join(f" {value:.6f}" for value in values) + "\n"
    return text


def copper_frames(count, sizes=((1, 1, 1), (2, 1, 1), (2, 2, 1), (3, 1, 1)), seed=0):
    """Rattled and strained cells, labelled by ASE's EMT potential. Those of three atoms are open chains."""
    rng, frames = np.random.default_rng(seed), []
    for k in range(count):
        atoms = bulk("Cu") * sizes[k % len(sizes)]
        atoms.set_cell(atoms.cell @ (np.eye(3) + rng.normal(0, 0.02, (3, 3))), scale_atoms=True)
        atoms.rattle(0.08, rng=rng)
        atoms.pbc, atoms.calc = len(atoms) != 3, EMT()
        results = {"energy": atoms.get_potential_energy(), "forces": atoms.get_forces()}
        atoms.calc = SinglePointCalculator(atoms, **results, stress=atoms.get_stress() if atoms.pbc.any() else None)
        frames.append(atoms)
    return frames


def predict(run, source, output, *words):
    assert main(["predict", f"run={run}", f"input={source}", f"output={output}", *words]) == 0
    return pd.read_csv(output) if output.suffix == ".csv" else dict(np.load(output))


def evaluate(folder, *overrides):
    output = folder.path / "scores.json"
    assert main(["evaluate", f"run={folder.path}", f"output={output}", "overwrite=true", *overrides]) == 0
    return json.loads(output.read_text())
