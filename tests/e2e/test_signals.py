import os
import signal

import pytest
from helpers import FEW, assert_same_run, finish, start, wait_until

from nonlinlab.cli import main
from nonlinlab.runs import RunFolder

WORDS = ["logger=none", "trainer.accelerator=cpu", "trainer.max_epochs=40", "model.dropout=0.2", *FEW]


@pytest.mark.parametrize(
    ("number", "epochs", "seconds"),
    [
        (signal.SIGKILL, 0, 30),
        (signal.SIGKILL, 5, 30),
        (signal.SIGKILL, 9, 0),
        (signal.SIGTERM, 7, 30),
        (signal.SIGINT, 3, 30),
    ],
)
def test_a_stopped_run_resumes_to_the_same_bits(train, tmp_path, number, epochs, seconds):
    folder = RunFolder(tmp_path / "stopped")
    process = start("train", *WORDS, f"checkpoint_seconds={seconds}", f"output_dir={folder.path}")
    wait_until(lambda: folder.summary_path.exists() and len(folder.metrics()) >= epochs, process)
    os.killpg(process.pid, number)
    output = finish(process, -number if number == signal.SIGKILL else 128 + number)
    stopped = folder.summary()
    assert stopped["status"] == ("running" if number == signal.SIGKILL else "interrupted") and "Traceback" not in output
    assert folder.last_path.exists() == (number != signal.SIGKILL or seconds == 0)
    assert main(["train", f"resume={folder.path}"]) == 0
    assert_same_run(folder, train(*WORDS))
    assert folder.summary()["run_id"] == stopped["run_id"]
