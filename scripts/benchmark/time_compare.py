"""`nonlinlab compare` over 20 seeds, report included, against the usual stack's runs one after another."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
import torch
from measuring import header, python, row


def megabytes_after(counts: list[int], folder: Path) -> Iterator[float]:
    """The resident memory of a sweep and all its processes, as it reaches each number of trials."""
    words = ["sweep=gcn", f"trials={counts[-1]}", "trainer=cpu", "trainer.max_epochs=2", f"output_dir={folder}"]
    command = [sys.executable, "-m", "nonlinlab", "sweep", *words]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as sweep:
        for count in counts:
            while not (folder / f"runs/trial{count - 1}").exists() and sweep.poll() is None:
                time.sleep(0.05)
            yield sum(process.memory_info().rss for process in [sweep, *sweep.children(recursive=True)]) / 1e6


def run(data: Path, device: torch.device) -> None:
    os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")
    header("20 seeds, synthetic graphs", "Ours, s", "Usual stack, s", "Ratio")
    with tempfile.TemporaryDirectory() as root:
        ours = python(
            "-m", "nonlinlab", "compare", "models=[diag_gnn]", "seeds=20", "trainer=cpu", f"output_dir={root}/a"
        )[0]
        usual = python("usual_stack.py", "diag_gnn", "synthetic", 100, 20, f"{root}/b")[0]
    row("`diag_gnn`, 100 epochs", ours, usual, f"**{usual / ours:.1f}×**")

    header("A sweep with offline W&B", "After 20 trials", "After 100", "After 200")
    with tempfile.TemporaryDirectory() as root:
        row("MB of all its processes", *megabytes_after([20, 100, 200], Path(root)))
