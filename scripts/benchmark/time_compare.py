"""`nonlinlab compare` over 20 seeds, report included, against the usual stack's runs one after another."""

import os
import tempfile
from pathlib import Path

import torch
from measuring import header, python, row


def run(data: Path, device: torch.device) -> None:
    os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")
    header("20 seeds, synthetic graphs", "Ours, s", "Usual stack, s", "Ratio")
    with tempfile.TemporaryDirectory() as root:
        ours = python(
            "-m", "nonlinlab", "compare", "models=[diag_gnn]", "seeds=20", "trainer=cpu", f"output_dir={root}/a"
        )[0]
        usual = python("usual_stack.py", "diag_gnn", "synthetic", 100, 20, f"{root}/b")[0]
    row("`diag_gnn`, 100 epochs", ours, usual, f"**{usual / ours:.1f}×**")
