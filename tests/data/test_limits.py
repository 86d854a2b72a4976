import resource

import psutil
import pytest
import torch

from nonlinlab.data.limits import require_memory
from nonlinlab.errors import UserError
from nonlinlab.files import memory

V1 = ("4:memory:/job/task\n3:cpu:/\n0::/", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_", 2**63)
V2 = ("0::/job/task", "", "memory.max", "memory.current", "", "max")


@pytest.mark.parametrize("seen_as", ["job", ""], ids=["above the task", "in a container"])
@pytest.mark.parametrize(("membership", "mount", "limit", "used", "prefix", "unlimited"), [V1, V2], ids=["v1", "v2"])
def test_a_cgroups_limit_leaves_what_is_unused_or_cache(
    tmp_path, seen_as, membership, mount, limit, used, prefix, unlimited
):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(membership)
    for group, most in ((f"{seen_as}/task".lstrip("/"), unlimited), (seen_as, 1000)):
        folder = tmp_path / "sys/fs/cgroup" / mount / group
        folder.mkdir(parents=True, exist_ok=True)
        (folder / limit).write_text(f"{most}\n")
        (folder / used).write_text("900\n")
        (folder / "memory.stat").write_text(f"anon 850\n{prefix}active_file 20\n{prefix}inactive_file 30\n")
    assert min(memory.free_in_cgroups(tmp_path)) == 150


def test_the_refusal_names_a_cgroups_limit(monkeypatch):
    monkeypatch.setattr(memory, "free_in_cgroups", lambda: [10**8])
    with pytest.raises(UserError, match=r"0\.1 GB is free within the limit of this job"):
        require_memory(2e8, "This")


@pytest.mark.parametrize(("kind", "used"), [(resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data")])
def test_ulimit_is_respected(kind, used):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (getattr(psutil.Process().memory_info(), used) + 5 * 10**8, before[1]))
    try:
        require_memory(1e8, "This")
        with pytest.raises(UserError, match="within ulimit"):
            require_memory(6e8, "This", torch.device("cpu"))
    finally:
        resource.setrlimit(kind, before)


def test_a_gpu_offers_its_free_memory_and_torchs_reserve(monkeypatch):
    for name, answer in (("mem_get_info", (1e9, 8e9)), ("memory_reserved", 3e9), ("memory_allocated", 2e9)):
        monkeypatch.setattr(torch.cuda, name, lambda device, answer=answer: answer)
    with pytest.raises(UserError, match=r"2\.0 GB is free on cuda:1"):
        require_memory(3e9, "This", torch.device("cuda:1"))
