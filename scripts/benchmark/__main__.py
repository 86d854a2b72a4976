"""Time nonlinlab and its peers in turn, with the same threads and the same work, and print Markdown tables.

    python scripts/benchmark --data DIR [--device cuda] [PART ...]

DIR holds the public data sets that docs/performance.md names. Run it on a quiet machine.
"""

import argparse
import importlib
import platform
from pathlib import Path

import torch

PARTS = ["operator", "projector", "equivariant", "epochs", "compare", "scale", "molecules", "commands"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--device", type=torch.device, default="cpu", help="for the three parts that come first")
    arguments = parser.parse_args()
    hardware = torch.cuda.get_device_name() if arguments.device.type == "cuda" else platform.machine()
    print(f"{hardware}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    for part in arguments.parts:
        importlib.import_module(f"time_{part}").run(arguments.data.resolve(), arguments.device)
