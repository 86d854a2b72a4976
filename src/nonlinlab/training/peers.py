"""The ranks that srun or torchrun has started meet once, so that none waits for one that has left."""

from collections.abc import Iterator
from contextlib import contextmanager

from nonlinlab.config.schema import TrainerConfig
from nonlinlab.errors import UserError
from nonlinlab.training import devices


class _NothingToDo(Exception):
    """Rank 0 has found the run finished."""


class Peers:
    def __init__(self, trainer: TrainerConfig) -> None:
        self.trainer, self.have_met = trainer, False
        self.are_several = devices.external_rank(trainer) is not None and devices.world_size(trainer) > 1

    def meet(self) -> None:
        """Say that this rank is ready to train, and raise the reason of any that is not."""
        if reason := self._exchange(None):
            raise reason

    @contextmanager
    def told_of_leaving(self) -> Iterator[None]:
        """If the block ends before `meet`, the other ranks learn why."""
        try:
            yield
        except _NothingToDo:
            pass
        except UserError as error:
            first = self._exchange(error)
            self._part()
            if not isinstance(first, _NothingToDo):
                raise first or error from None
        except Exception as error:
            self._exchange(RuntimeError(f"A rank failed with {type(error).__name__}: {error}"))
            raise
        self._exchange(_NothingToDo())
        self._part()

    def _part(self) -> None:
        """A process that exits with its group still open may abort, which srun takes for a failure."""
        if self.are_several:
            import torch.distributed

            if torch.distributed.is_initialized():
                torch.distributed.destroy_process_group()

    def _exchange(self, reason: Exception | None) -> Exception | None:
        """The reason of the first rank that has one."""
        if self.have_met or not self.are_several:
            return None
        self.have_met = True
        import torch.distributed

        from nonlinlab.training.trainer import make_trainer, without_lightnings_chatter

        with without_lightnings_chatter():
            make_trainer(self.trainer).strategy.setup_environment()  # the process group, which training goes on to use
        reasons: list[Exception | None] = [None] * torch.distributed.get_world_size()
        torch.distributed.all_gather_object(reasons, reason)
        return next(filter(None, reasons), None)
