"""A user's own code, named by `_target_` in the tests."""

import os
import signal
from pathlib import Path

import torch
from lightning.pytorch import Callback, LightningDataModule
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split

from nonlinlab.data import Batch
from nonlinlab.nn import GCNConv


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


class Shrinking(FirstComponent):
    """Its penalty outweighs any loss."""

    def penalty(self):
        return 1e6 * self.weight.square().sum()


class Logging(Callback):
    """Logs from each kind of hook, and a validation score that peaks in epoch 1."""

    def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
        self.log("mine/step", float(batch_idx))
        self.log("mine/samples", float(batch.size), on_step=False, on_epoch=True)

    def on_train_epoch_end(self, trainer, module):
        self.log("mine/copy", trainer.callback_metrics["train/loss"])
        if trainer.current_epoch % 2 == 0:
            self.log("mine/even", float(trainer.current_epoch))

    def on_validation_epoch_end(self, trainer, module):
        self.log("val/copy", trainer.callback_metrics["val/loss"])
        self.log("val/peak", -abs(trainer.current_epoch - 1.0))


class LoggingToWandb(Callback):
    def on_train_epoch_start(self, trainer, module):
        trainer.logger.experiment.log({"direct": 1.0})
        trainer.logger.log_table("table", columns=["a"], data=[[1]])


class Freezing(Callback):
    def on_fit_start(self, trainer, module):
        module.model.eval()


class Hoarding(Callback):
    def state_dict(self):
        return {"place": Path("here")}


class Recording(Callback):
    """Keeps the weights at the start of each epoch."""

    weights = ()

    def on_train_epoch_start(self, trainer, module):
        Recording.weights = [*Recording.weights, {name: p.detach().clone() for name, p in module.named_parameters()}]


def pyg_graphs(count):
    """The label is the sign of the first feature's sum."""
    from torch_geometric.data import Data

    edges = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
    return [Data(x, edges, torch.ones(4, 2), x[:, 0].sum().gt(0).long()) for x in torch.randn(count, 3, 2)]


class Graphs(LightningDataModule):
    """PyG graphs behind PyG's loader, split at random."""

    def __init__(self, batch_size=8, count=60):
        super().__init__()
        self.batch_size, self.count = batch_size, count

    def setup(self, stage):
        self.parts = random_split(pyg_graphs(self.count), [self.count - 22, 11, 11])

    def loader(self, part, **options):
        from torch_geometric.loader import DataLoader as GraphLoader

        return GraphLoader(self.parts[part], self.batch_size, **options)

    def train_dataloader(self):
        return self.loader(0, shuffle=True)

    def val_dataloader(self):
        return self.loader(1)

    def test_dataloader(self):
        return self.loader(2)


class Pairs(LightningDataModule):
    """Plain features. Its hook doubles the target."""

    def train_dataloader(self):
        x = torch.linspace(-1, 1, 40).view(20, 2)
        return DataLoader(TensorDataset(x, x.sum(1)), 7)

    val_dataloader = test_dataloader = train_dataloader

    def on_after_batch_transfer(self, batch, dataloader_idx):
        return batch[0], 2 * batch[1]


class TwoTargets(Pairs):
    """A further input, `offset`, and a further target, `spread`."""

    def on_after_batch_transfer(self, batch, dataloader_idx):
        x, y = batch
        return Batch({"x": x, "offset": x[:, :1]}, {"y": y[:, None], "spread": x.abs()}, len(x))


class Line(nn.Linear):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)


class TwoHeads(nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.main, self.other = nn.Linear(in_channels, out_channels), nn.Linear(in_channels, in_channels)

    def forward(self, x, offset):
        return {"y": self.main(x) + offset, "spread": self.other(x)}


class SummingNetwork(nn.Module):
    """A whole graph network, as version 0.1.0 called one."""

    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.conv = GCNConv(in_channels, out_channels, activation="identity")

    def forward(self, x, edge_index, batch=None, edge_weight=None):
        return self.conv(x, edge_index, batch, edge_weight).view(-1, 10, 2).mean(1)
