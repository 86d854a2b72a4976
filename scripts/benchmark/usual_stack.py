"""The default graph network on the usual stack: PyG's loader and GCNConv, torchmetrics, `self.log`, W&B.

python usual_stack.py MODEL TU_FOLDER_OR_synthetic EPOCHS SEEDS OUTPUT_FOLDER
"""

import itertools
import json
import statistics
import sys
import time
from pathlib import Path

import lightning
import peers
import torch
import torchmetrics
import wandb
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import WandbLogger
from torch import nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GCNConv, SimpleConv, global_add_pool

from nonlinlab.data import read_graphs, synthetic_graphs
from nonlinlab.data.splits import choose_split

WIDTH, DEPTH = 32, 3


class SVDLayer(nn.Module):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.gather = SimpleConv()
        self.w, self.v = nn.Linear(in_channels, out_channels), nn.Linear(in_channels, out_channels)
        self.way = None

    def forward(self, x, edge_index, batch):
        ax = self.gather(x, edge_index)
        m = nn.functional.normalize(nn.functional.normalize(self.w(ax)) - self.v(ax))
        self.way = self.way or min((peers.padded, peers.looped), key=lambda way: self._seconds(way, m, batch))
        return self.way(peers.svd, m, batch)

    def _seconds(self, way, m, batch):
        began = time.perf_counter()
        for _ in range(3):
            torch.autograd.grad(way(peers.svd, m, batch).sum(), m)
        return time.perf_counter() - began


class GCNLayer(GCNConv):
    def forward(self, x, edge_index, batch):
        return super().forward(x, edge_index).relu()


class Module(lightning.LightningModule):
    def __init__(self, layer, in_channels: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layer(width, WIDTH) for width in [in_channels] + [WIDTH] * (DEPTH - 1))
        self.norms = nn.ModuleList(nn.BatchNorm1d(WIDTH) for _ in range(DEPTH))
        self.head = nn.Sequential(nn.Linear(in_channels + DEPTH * WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 2))
        self.accuracy = nn.ModuleList(torchmetrics.Accuracy("multiclass", num_classes=2) for _ in range(3))
        self.ends: list[float] = []

    def forward(self, data):
        states = [data.x]
        for depth, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            update = norm(layer(states[-1], data.edge_index, data.batch))
            states.append(states[-1] + update if depth else update)
        return self.head(global_add_pool(torch.cat(states, 1), data.batch) / data.ptr.diff()[:, None].sqrt())

    def _step(self, data, part: str, accuracy):
        logits = self(data)
        loss = nn.functional.cross_entropy(logits, data.y)
        accuracy.update(logits, data.y)
        self.log(f"{part}/loss", loss, on_step=False, on_epoch=True, batch_size=len(logits))
        self.log(f"{part}/accuracy", accuracy, on_step=False, on_epoch=True, batch_size=len(logits))
        return loss

    def training_step(self, data, _):
        return self._step(data, "train", self.accuracy[0])

    def validation_step(self, data, _):
        self._step(data, "val", self.accuracy[1])

    def test_step(self, data, _):
        self._step(data, "test", self.accuracy[2])

    def on_before_optimizer_step(self, optimizer) -> None:
        # The stock SVD's gradient is often NaN on real molecules, and the next SVD would then raise.
        if isinstance(self.layers[0], SVDLayer):
            for parameter in self.parameters():
                parameter.grad.nan_to_num_(0, 0, 0).clamp_(-1, 1)

    def on_train_epoch_end(self) -> None:
        self.ends.append(time.perf_counter())

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), 0.005, weight_decay=0, fused=True)


def main(model: str, source: str, epochs: str, seeds: str, output: str) -> None:
    """The graphs, their scaling and their split are nonlinlab's, so that both sides do the same work."""
    graphs = synthetic_graphs() if source == "synthetic" else read_graphs(source)
    split = choose_split(graphs)
    spec = graphs.describe(split.train)
    collate, shift, scale = graphs.encode(spec), torch.tensor(spec.input_shift), torch.tensor(spec.input_scale)
    batches = [[collate(part[i : i + 1]) for i in range(len(part))] for part in split]
    parts = [[Data(((b.x - shift) / scale).float(), b.inputs["edge_index"], y=b.y) for b in part] for part in batches]
    for seed in range(int(seeds)):
        lightning.seed_everything(seed, verbose=False)
        module, folder = (
            Module(SVDLayer if model == "diag_gnn" else GCNLayer, spec.in_channels),
            Path(output, str(seed)),
        )
        folder.mkdir(parents=True)
        trainer = lightning.Trainer(
            accelerator="cpu",
            max_epochs=int(epochs),
            logger=WandbLogger(save_dir=folder, offline=True),
            callbacks=[ModelCheckpoint(folder, monitor="val/loss")],
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
        )
        trainer.fit(module, DataLoader(parts[0], 32, shuffle=True), DataLoader(parts[1], 128))
        trainer.test(dataloaders=DataLoader(parts[2], 128), ckpt_path="best", verbose=False)
        wandb.finish()
    seconds = statistics.mean(b - a for a, b in itertools.pairwise(module.ends))
    Path(output, "result.json").write_text(json.dumps({"epoch_seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
