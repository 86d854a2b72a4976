"""Two ranks under the variables that `srun` sets."""

import socket

from helpers import FEW, finish, start

from nonlinlab.runs import RunFolder

SHORT = ["trainer=ddp_cpu", "logger=none", "trainer.max_epochs=2", "trainer.precision=64-true", *FEW]


def srun(*words, code=0):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = str(unused.getsockname()[1])
    counts = dict.fromkeys(("SLURM_NTASKS", "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS_PER_NODE"), "2")
    job = {"SLURM_JOB_ID": "1", "SLURM_JOB_NAME": "test", "SLURM_NODEID": "0", "SLURM_NODELIST": "127.0.0.1"}
    job |= counts | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    tasks = [start("train", *words, **job, SLURM_PROCID=rank, SLURM_LOCALID=rank) for rank in "01"]
    try:
        return [finish(task, code) for task in tasks]
    finally:
        for task in tasks:
            task.kill()


def test_ranks_train_as_one_device_and_none_waits_for_one_that_has_left(train, tmp_path):
    folder = RunFolder(tmp_path / "two")
    srun(*SHORT, "model=gcn", f"output_dir={folder.path}")
    alone = train(*SHORT[1:], "model=gcn")
    assert abs(folder.summary()["test/loss"] - alone.summary()["test/loss"]) < 1e-7
    before = folder.summary_path.stat().st_mtime_ns
    srun(f"resume={folder.path}")
    for output in srun(*SHORT, "model=gcn", f"output_dir={folder.path}", code=2):
        assert "already holds a run" in output
    assert folder.summary_path.stat().st_mtime_ns == before


def test_tasks_that_would_each_train_alone_are_refused(tmp_path):
    for devices in ("auto", "1"):
        for output in srun(*SHORT, f"trainer.devices={devices}", f"output_dir={tmp_path / 'run'}", code=2):
            assert "started 2 processes" in output
    assert not any(tmp_path.iterdir())
