"""How many processes a config asks for, and who starts them. Torch is imported only to count GPUs."""

import os
from importlib.metadata import version

from nonlinlab.config import Config
from nonlinlab.errors import UserError

_LEAST_SIZE_FOR_THREADS = 50_000  # numbers in a layer's output


def uses_gpu(trainer: Config) -> bool:
    accelerator = trainer["accelerator"]
    if accelerator == "cpu":
        return False
    if accelerator not in ("auto", "gpu", "cuda"):  # others, such as Apple's, lack the float64 that the SVD needs
        raise UserError(f"trainer.accelerator must be auto, cpu or gpu, not {accelerator!r}.")
    import torch

    if accelerator != "auto" and not torch.cuda.is_available():
        raise UserError("This trainer needs a GPU, and torch finds none. Try trainer=cpu or trainer=ddp_cpu.")
    return torch.cuda.is_available()


def device_count(trainer: Config) -> int:
    """On this node."""
    devices = trainer["devices"]
    if devices in ("auto", -1):
        import torch

        return torch.cuda.device_count() if uses_gpu(trainer) else 1
    count = len(devices) if isinstance(devices, list) else devices
    if type(count) is not int or count < 1:
        raise UserError(f"trainer.devices must be auto, a positive number or a list of GPUs, not {devices!r}.")
    return count


def external_rank(trainer: Config) -> int | None:
    """This process's rank, if torchrun or srun has started one for each device."""
    if trainer["devices"] == 1 and trainer["num_nodes"] == 1:
        return None
    if "TORCHELASTIC_RUN_ID" in os.environ:
        return int(os.environ["RANK"])
    if int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        return int(os.environ["SLURM_PROCID"])
    if trainer["num_nodes"] != 1:
        raise UserError("For several nodes, start one process for each device with srun or torchrun.")
    return None


def use_threads(threads: int | None, layer_size: int) -> None:
    """By default, one thread for small layers: more would gain nothing, and stall each other on a busy machine."""
    import torch

    threads = threads or (1 if layer_size < _LEAST_SIZE_FOR_THREADS and "OMP_NUM_THREADS" not in os.environ else None)
    if threads and threads != torch.get_num_threads():
        torch.set_num_threads(threads)


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def visible_gpus() -> list[str]:
    """Their names for CUDA_VISIBLE_DEVICES."""
    if version("torch").endswith("+cpu"):  # spares the import
        return []
    import torch

    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    count = torch.cuda.device_count()
    return named.split(",")[:count] if named else [str(index) for index in range(count)]
