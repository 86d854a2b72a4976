"""A user's own code, named by `_target_` in the tests."""

import os
import signal
from pathlib import Path

import torch
from lightning.pytorch import Callback
from torch import nn


class Sabotage(Callback):
    """Goes wrong on one rank in the second epoch; with `once`, only if that file does not exist yet."""

    def __init__(self, how, rank=0, once=None):
        self.how, self.rank, self.once = how, rank, once and Path(once)

    def on_train_batch_start(self, trainer, module, batch, step):
        if trainer.current_epoch != 1 or trainer.global_rank != self.rank or (self.once and self.once.exists()):
            return
        if self.once:
            self.once.touch()
        if self.how == "nan":
            batch.x.fill_(torch.nan)
        elif self.how == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        else:
            raise RuntimeError("sabotaged")


def sabotage(how, rank=0, once=None):
    extra = f",once:'{once}'" if once else ""
    return f"+trainer.callbacks=[{{_target_:plugins.Sabotage,how:'{how}',rank:{rank}{extra}}}]"


class FirstComponent(nn.Module):
    """A vector model that is not equivariant."""

    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(in_channels, out_channels))

    def forward(self, x):
        return x[:, :1].expand_as(x) @ self.weight.to(x.dtype)
