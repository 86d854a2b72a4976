"""Every model and kind of data on a stand-in for a GPU, which refuses mixed devices and counts what a GPU waits for."""

import json
import os
import subprocess
import sys

import ase.io
import numpy as np
import pandas as pd
import pytest
from helpers import GRAPH_MODELS, ROOT, copper_frames, molecule_tables, path_tables, smiles_table, write_tables

from nonlinlab.cli import main
from nonlinlab.runs import RunFolder

TINY = "data.num_train=9 data.num_val=3 data.num_test=3 data.batch_size=4"
RUNS = {
    **{model: f"model={model} {TINY}" for model in (*GRAPH_MODELS, "equivariant_mlp")},
    "mlp": f"model=mlp model.augment=true {TINY}",
    "beamforming": f"experiment=beamforming model.num_layers=2 {TINY}",
    "lennard_jones": f"model=equivariant_mlp data=lennard_jones {TINY}",
    "graphs": "model=gcn data=graphs data.path={root}/graphs data.batch_size=8",
    "scalars": "model=gin data=graphs data.path={root}/scalars data.batch_size=8 +task.loss._target_=torch.nn.L1Loss",
    "smiles": "model=gine data=smiles data.path={root}/smiles.csv data.label=[aromatic,oxygen] data.batch_size=8 "
    "data.graph_features=[size] model.encoding=random_walk model.virtual_node=true task.class_weights=balanced",
    "muon": f"model=gin optimizer=muon optimizer.lr=1e-3 scheduler=linear {TINY}",
    "nodes": "model=spectral_gnn data=nodes data.path={root}/nodes model.dropout=0",  # each device has its own masks
    "diffusion": "model=linear model.diffusion=true model.dropout=0 data=nodes data.path={root}/nodes",
    "vectors": "model=equivariant_mlp data=vectors data.path={root}/vectors.npz data.batch_size=8",
    "molecules": "experiment=molecules data.path={root}/copper.xyz data.batch_size=8 optimizer.lr=1e-3",
    "callbacks": f"model=gcn callbacks=[early_stopping,model_checkpoint,swa] callbacks.swa.swa_epoch_start=3 {TINY}",
}
SHARED = "logger=none trainer.accelerator=cpu trainer.max_epochs=3 model.hidden_channels=8 optimizer=sgd"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root, tables = tmp_path_factory.mktemp("devices"), molecule_tables()
    write_tables(root / "graphs", tables)
    write_tables(root / "scalars", tables | {"graphs": tables["graphs"].assign(label=np.sin(np.arange(24)))})
    write_tables(root / "nodes", path_tables(2000))
    x = np.random.default_rng(0).normal(size=(20, 5, 2))
    np.savez(root / "vectors.npz", x=x, y=np.arange(20) % 2)
    smiles_table().to_csv(root / "smiles.csv", index=False)
    ase.io.write(root / "copper.xyz", copper_frames(20))
    return root


def command(root, name, place, *more):
    words = f"{SHARED} {RUNS[name]}".replace("{root}", str(root)).split()
    return ["train", *words, *more, f"output_dir={root / place / name}"]


@pytest.fixture(scope="module")
def counts(root):
    commands = {name: command(root, name, "second") for name in RUNS}
    run = root / "second/graphs"
    commands |= {
        "float16": command(root, "gcn", "half", "trainer.precision=bf16-mixed", "scheduler=exponential"),
        "evaluate": ["evaluate", f"run={run}", "device=standin", f"output={root / 'scores.json'}"],
        "predict": [
            "predict",
            f"run={run}",
            "device=standin",
            f"input={root / 'graphs'}",
            f"output={root / 'out.csv'}",
        ],
        "short": command(root, "gcn", "resumed", "trainer.max_epochs=1"),
        "resume": ["train", f"resume={root / 'resumed/gcn'}", "trainer.max_epochs=3"],
    }
    script = [sys.executable, "-W", "error::UserWarning", ROOT / "tests/training/runs_on_stand_in.py"]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    subprocess.run([*script, json.dumps(commands), root / "counts.json"], env=environment, check=True)
    return json.loads((root / "counts.json").read_text())


def waits(counted, name):
    """Less the eigensolver's own check, which torch gives no way to leave out, and the projector's plan."""
    plan = ["linalg/cpu/links", "linalg/elimination"]
    known = {"diag_gnn": ["linalg/portable"], "projector_gnn": plan, "diffusion": plan}.get(name, [])
    return {line: n for line, n in counted["synchronisations"].items() if not any(file in line for file in known)}


@pytest.mark.xdist_group("second device")
class TestOnASecondDevice:
    @pytest.mark.parametrize("name", RUNS)
    def test_a_run_equals_the_cpus_and_no_step_waits_or_varies(self, root, counts, name):
        counted = counts[name]
        assert main(command(root, name, "cpu")) == counted["code"] == 0 and counted["tested_on"] == "standin"
        ours, cpus = (RunFolder(root / place / name).summary() for place in ("second", "cpu"))
        assert ours["test/loss"] == pytest.approx(cpus["test/loss"], rel=2e-2 if name == "diag_gnn" else 1e-3)
        assert waits(counted["steps"], name) == counted["epoch"]["nondeterministic"] == {}
        most = 25 if name == "molecules" else 20  # each score is read once
        assert 0 < sum(waits(counted["epoch"], name).values()) <= most or name == "callbacks"  # which write files

    def test_one_large_graph_is_uploaded_once(self, counts):
        assert sum(counts["nodes"]["steps"]["uploaded_bytes"].values()) <= 16 * 1600 + 1000  # rows and their classes

    def test_loss_scaling_may_skip_a_whole_epoch(self, root, counts):
        folder = RunFolder(root / "half/gcn")
        assert counts["float16"]["code"] == 0 and folder.metrics()[0]["stability/nonfinite_steps"] == 3

    def test_a_run_resumes_to_the_same_bits(self, root, counts):
        resumed, whole = (RunFolder(root / place / "gcn").summary() for place in ("resumed", "second"))
        assert counts["resume"]["code"] == 0 and resumed["test/loss"] == whole["test/loss"]

    def test_evaluate_and_predict_use_the_device(self, root, counts):
        assert all(counts[name]["code"] == 0 and counts[name]["operations"] > 50 for name in ("evaluate", "predict"))
        loss = json.loads((root / "scores.json").read_text())["test/loss"]
        assert loss == pytest.approx(RunFolder(root / "second/graphs").summary()["test/loss"], rel=1e-5)
        assert len(pd.read_csv(root / "out.csv")) == 24


@pytest.mark.cuda
@pytest.mark.parametrize("name", RUNS)
def test_a_run_on_a_gpu_equals_the_cpus_and_repeats_to_the_same_bits(root, name):
    losses = []
    for place, accelerator in (("host", "cpu"), ("gpu", "gpu"), ("again", "gpu")):
        assert main(command(root, name, place, f"trainer.accelerator={accelerator}")) == 0
        losses.append(RunFolder(root / place / name).summary()["test/loss"])
    assert losses[2] == losses[1] == pytest.approx(losses[0], rel=2e-2 if name == "diag_gnn" else 1e-3)


@pytest.mark.cuda
@pytest.mark.parametrize("name", ["projector_gnn", "beamforming", "molecules"])
def test_evaluate_on_a_gpu_gives_the_score_of_a_run_on_the_cpu(root, name):
    run, scores = root / "scored" / name, root / f"{name}.json"
    assert main(command(root, name, "scored")) == main(["evaluate", f"run={run}", f"output={scores}"]) == 0
    assert json.loads(scores.read_text())["test/loss"] == pytest.approx(RunFolder(run).summary()["test/loss"], rel=1e-4)
