"""`python train.py model=diag_gnn`: the same as `nonlinlab train`, with the conf/ beside this file."""

import sys
from pathlib import Path

from nonlinlab.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]], conf_dir=Path(__file__).parent / "conf"))
