"""What submitit cannot ask of SLURM: it learns a job's state from accounting, which lags and may be off."""

import shutil
import subprocess
import sys
import time
from collections.abc import Collection

from nonlinlab.training import signals


def in_queue(jobs: Collection[str]) -> set[str]:
    """Those of the jobs that wait, run or are ending. While SLURM does not answer, that is all of them."""
    answer = subprocess.run(
        ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"], stdout=subprocess.PIPE, text=True
    )
    return set(jobs) if answer.returncode else set(answer.stdout.split()).intersection(jobs)


def cancel(jobs: Collection[str]) -> None:
    """Returns when they have left the queue, or at another signal."""
    if not jobs or shutil.which("squeue") is None or not (left := in_queue(jobs)):
        return
    print(f"Cancelling {len(left)} SLURM job{'s' * (len(left) > 1)}.", file=sys.stderr)
    subprocess.run(["scancel", "--quiet", *sorted(left)])
    was_interrupted = signals.received()
    while left := in_queue(left):
        time.sleep(1)
        if not was_interrupted:
            signals.check()
