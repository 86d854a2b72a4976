"""Sizes past which input is refused before it is loaded."""

import torch

from nonlinlab.files.memory import require_host_memory, require_within

MOST_CATEGORIES = 1000


def require_memory(size: float, what: str, device: torch.device | None = None) -> None:
    """`size` is in bytes, on the host unless `device` is a GPU."""
    if device is None or device.type != "cuda":
        require_host_memory(size, what)
        return
    # The driver counts as taken what torch's allocator holds in reserve.
    reserve = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    require_within(size, what, torch.cuda.mem_get_info(device)[0] + reserve, f" on {device}")
