"""How much more memory this process may take: the least that the machine, its cgroups and `ulimit` leave."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from nonlinlab.errors import UserError

# The folder under /sys/fs/cgroup, its files of limit and use, and the keys in memory.stat of the page cache.
_CGROUP_V1 = ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file"))
_CGROUP_V2 = ("", "memory.max", "memory.current", ("active_file", "inactive_file"))


def require_host_memory(size: float, what: str) -> None:
    limits = [(psutil.virtual_memory().available, "")]
    limits += [(free, " within the limit of this job or container") for free in free_in_cgroups()]
    limits += [(free, " within ulimit") for free in _free_within_ulimits()]
    require_within(size, what, *min(limits))


def require_within(size: float, what: str, free: float, where: str) -> None:
    if size > free:
        raise UserError(
            f"{what} would need about {size / 1e9:,.1f} GB of memory; {max(free, 0) / 1e9:.1f} GB is free{where}."
        )


def free_in_cgroups(root: Path = Path("/")) -> Iterator[int]:
    """Under each limit from this process's group up. SLURM sets its limit on the job, above the task's own group."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, own = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, limit, used, cache = _CGROUP_V1 if controllers else _CGROUP_V2
        for group in (Path(own), *Path(own).parents):
            folder = root / "sys/fs/cgroup" / mount / group.relative_to("/")
            with suppress(OSError, ValueError):  # a container does not see this group, or its limit is "max"
                free = int((folder / limit).read_text()) - int((folder / used).read_text())
                counts = dict(entry.split() for entry in (folder / "memory.stat").read_text().splitlines())
                yield free + sum(int(counts.get(key, 0)) for key in cache)  # the kernel gives up the cache on demand


def _free_within_ulimits() -> Iterator[int]:
    if not psutil.LINUX:
        return
    process = psutil.Process()
    used = process.memory_info()
    for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
        if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
            yield limit - taken
