"""Stop runs at random moments, resume them, and check that each ends exactly as a run that was never stopped.

python scripts/kill_and_resume.py --kills 50 [trainer=ddp_cpu …]
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from nonlinlab.runs import RunFolder

SETTINGS = ["model.dropout=0.1", "scheduler=plateau", "trainer.max_epochs=200", "checkpoint_seconds=0"]


def start(*words: str) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "nonlinlab", "train", *words]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)


def outcome(folder: RunFolder) -> str:
    """Everything but the timings, exactly."""
    rows = [sorted(item for item in row.items() if not item[0].startswith("time/")) for row in folder.metrics()]
    checkpoints = [torch.load(path, weights_only=True)["state_dict"] for path in (folder.last_path, folder.best_path)]
    weights = [tensor.numpy().tobytes() for checkpoint in checkpoints for tensor in checkpoint.values()]
    return repr((rows, weights, folder.summary()["test/loss"]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_args()
    words, rng = [*SETTINGS, *arguments.overrides], random.Random(0)
    with tempfile.TemporaryDirectory() as root:
        reference, began = RunFolder(Path(root, "reference")), time.monotonic()
        if start(*words, f"output_dir={reference.path}").wait():
            sys.exit("The reference run failed.")
        duration, expected = time.monotonic() - began, outcome(reference)
        kills = runs = wrong = 0
        while kills < arguments.kills:
            folder, runs = RunFolder(Path(root, str(runs))), runs + 1
            while folder.summary().get("status") != "finished":
                begun = folder.config_path.exists()
                process = start(*([f"resume={folder.path}"] if begun else [*words, f"output_dir={folder.path}"]))
                try:
                    if process.wait(rng.uniform(0, duration) if kills < arguments.kills else None):
                        sys.exit(f"A run that was left alone ended with {process.returncode}.")
                except subprocess.TimeoutExpired:
                    number = rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
                    os.killpg(process.pid, number)
                    process.wait()
                    kills += 1
                    print(f"{number.name} at epoch {len(folder.metrics())}", flush=True)
            run_ids = {path.name.rpartition("-")[2] for path in folder.path.glob("wandb/*run-*")}
            wrong += outcome(folder) != expected or len(run_ids) > 1
    print(f"{kills} stops in {runs} runs; {wrong} differ from the run that was never stopped.")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
