import os

# Before torch and wandb are imported, and inherited by every child process. Two test workers share two cores.
os.environ.update(
    OMP_NUM_THREADS="1",
    WANDB_MODE="offline",
    WANDB_ERROR_REPORTING="false",
    WANDB_X_DISABLE_STATS="true",
    WANDB_X_DISABLE_META="true",
    WANDB_X_DISABLE_MACHINE_INFO="true",
    WANDB_BASE_URL="http://127.0.0.1:9",
)

from pathlib import Path

import pytest
import torch
from helpers import ROOT, lacking
from hypothesis import settings

from nonlinlab.cli import main
from nonlinlab.runs import RunFolder

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("no GPU")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("NONLINLAB_DATA", ROOT.parent / "shared/data"))
    if not folder.is_dir():
        lacking(f"the public data sets are not at {folder}; set NONLINLAB_DATA")
    return folder


@pytest.fixture
def train(tmp_path):
    """A short run in this process, which must end with the given exit code."""

    def run(*overrides, code=0, name=None):
        folder = tmp_path / (name or f"run{len(list(tmp_path.glob('run*')))}")
        words = ["logger=none", "trainer.accelerator=cpu", "trainer.max_epochs=2", *map(str, overrides)]
        assert main(["train", *words, f"output_dir={folder}"]) == code
        return RunFolder(folder)

    return run


@pytest.fixture
def inspect(capsys):
    """The lines that `nonlinlab inspect` prints, by their titles."""

    def run(*words):
        capsys.readouterr()
        assert main(["inspect", *map(str, words)]) == 0
        return {line[:10].strip().lower(): line[10:] for line in capsys.readouterr().out.splitlines()}

    return run


@pytest.fixture
def refusal(capsys):
    """The message of a command that must exit with 2."""

    def run(*words):
        capsys.readouterr()
        assert main([str(word) for word in words]) == 2
        message = capsys.readouterr().err
        assert "Traceback" not in message
        return message

    return run
