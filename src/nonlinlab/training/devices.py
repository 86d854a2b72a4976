"""How many processes a config asks for, and who starts them. Torch is imported only to count GPUs."""

import os
from importlib.metadata import version

from nonlinlab.config.schema import TrainerConfig
from nonlinlab.errors import UserError

_LEAST_SIZE_FOR_THREADS = 50_000  # numbers in a layer's output


def uses_gpu(trainer: TrainerConfig) -> bool:
    if trainer.accelerator == "cpu":
        return False
    import torch

    if trainer.accelerator != "auto" and not torch.cuda.is_available():
        raise UserError("This trainer needs a GPU, and torch finds none. Try trainer=cpu or trainer=ddp_cpu.")
    return torch.cuda.is_available()


def device_count(trainer: TrainerConfig) -> int:
    """On this node."""
    if isinstance(trainer.devices, list):
        return len(trainer.devices)
    if trainer.devices in ("auto", -1):
        import torch

        return torch.cuda.device_count() if uses_gpu(trainer) else 1
    return int(trainer.devices)


def world_size(trainer: TrainerConfig) -> int:
    return device_count(trainer) * trainer.num_nodes


def external_rank(trainer: TrainerConfig) -> int | None:
    """This process's rank, if torchrun or srun has started one for each device."""
    if trainer.devices == 1 and trainer.num_nodes == 1:
        return None
    if started := _started_externally():
        return started[0]
    if trainer.num_nodes != 1:
        raise UserError("For several nodes, start one process for each device with srun or torchrun.")
    return None


def require_one_process_each(trainer: TrainerConfig) -> None:
    """Or each process would train alone, and report success."""
    if (started := _started_externally()) and started[1] != world_size(trainer):
        raise UserError(
            f"srun or torchrun started {started[1]} processes, but this run has {device_count(trainer)} devices on "
            f"each of {trainer.num_nodes} nodes. Set trainer=ddp, trainer.devices and trainer.num_nodes to match, and "
            "let each process see all of its node's GPUs: --gpus-per-node, not --gpus-per-task."
        )


def _started_externally() -> tuple[int, int] | None:
    """This process's rank, and the number of processes."""
    if "TORCHELASTIC_RUN_ID" in os.environ:
        return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    if (tasks := int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))) > 1:
        return int(os.environ["SLURM_PROCID"]), tasks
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
