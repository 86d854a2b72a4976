"""Clocks, memory and tables."""

import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import psutil
import torch


def header(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}")


def row(*cells: object) -> None:
    text = (f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}" for cell in cells if isinstance(cell, float))
    print("|", " | ".join(next(text) if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def milliseconds(*calls: Callable[[], object], seconds: float = 1.5) -> list[float]:
    """Each call's median time. They take turns, so that a change in the machine's speed meets all alike."""
    times: list[list[float]] = [[] for _ in calls]
    deadline = time.perf_counter() + seconds
    while len(times[0]) < 4 or time.perf_counter() < deadline:
        for call, own in zip(calls, times, strict=True):
            began = time.perf_counter()
            call()
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            own.append(time.perf_counter() - began)
    return [1e3 * statistics.median(own[1:]) for own in times]


def peak_megabytes(call: Callable[[], object], device: torch.device) -> float:
    """The most memory that tensors made during the call held at once, plus the most that NumPy's arrays did."""
    tracemalloc.start()
    call()
    of_numpy = tracemalloc.get_traced_memory()[1] if device.type == "cpu" else 0
    tracemalloc.stop()
    with torch.profiler.profile(profile_memory=True, acc_events=True) as profile:
        call()
    events = [e for e in profile.profiler.kineto_results.events() if e.name() == "[memory]"]
    own = [e for e in events if e.device_type().name.lower() == device.type]
    sizes = [0] + [event.nbytes() for event in sorted(own, key=lambda event: event.start_ns())]
    return (int(torch.tensor(sizes).cumsum(0).max()) + of_numpy) / 1e6


def python(*words: object, code: int = 0) -> tuple[float, float, str]:
    return timed(sys.executable, *words, code=code)


def timed(*words: object, code: int = 0) -> tuple[float, float, str]:
    """Seconds, peak resident megabytes and output of a fresh process."""
    began, peak = time.perf_counter(), 0
    command = list(map(str, words))
    process = psutil.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=Path(__file__).parent, text=True
    )
    while True:
        try:
            peak = max(peak, process.memory_info().rss)
            output = process.communicate(timeout=0.02)[0]
            break
        except subprocess.TimeoutExpired:
            continue
    if process.returncode != code:
        raise RuntimeError(output)
    return time.perf_counter() - began, peak / 1e6, output
