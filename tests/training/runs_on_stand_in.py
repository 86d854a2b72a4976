"""Runs commands on the stand-in device, and prints what each counted. `test_second_device.py` starts it."""

import json
import sys
from collections import Counter
from pathlib import Path

import stand_in
import torch
from lightning.pytorch import Callback
from lightning.pytorch.plugins import MixedPrecision

import nonlinlab.training.trainer
from nonlinlab.cli import main

counted = {}


class Count(Callback):
    """The second epoch's steps, from the fetch of each batch to its end, and that whole epoch with its record."""

    def on_train_epoch_start(self, trainer, module):
        if trainer.current_epoch == 1:
            self.counting = stand_in.counting()
            self.counts = self.counting.__enter__()
        elif trainer.current_epoch == 2:
            counted["epoch"] = self.taken()
            self.counting.__exit__(None, None, None)

    def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
        if trainer.current_epoch == 1:
            counted["steps"] = self.taken()

    def on_test_batch_start(self, trainer, module, batch, *_):
        counted["tested_on"] = batch.x.device.type

    def taken(self):
        return {kind: dict(Counter(getattr(self.counts, kind))) for kind in vars(self.counts) if kind != "operations"}


def on_stand_in(section, label, make=nonlinlab.training.trainer.instantiate):
    """Nonlinlab chooses between the CPU and CUDA, so the last choice is replaced."""
    section = section | stand_in.trainer_options() | {"callbacks": [*section["callbacks"], Count()]}
    if section["precision"] == "bf16-mixed":  # which stands for float16 with loss scaling, refused without a GPU
        scaler = torch.amp.GradScaler("cpu", init_scale=2.0**40)
        plugin = MixedPrecision("16-mixed", stand_in.NAME, scaler)
        section |= {"precision": None, "plugins": [*section["plugins"], plugin]}
    return make(section, label)


if __name__ == "__main__":
    nonlinlab.training.trainer.instantiate = on_stand_in
    results = {}
    for name, words in json.loads(sys.argv[1]).items():
        counted.clear()
        with stand_in.counting() as counts:
            code = main(words)
        results[name] = counted | {"code": code, "operations": counts.operations.total()}
    Path(sys.argv[2]).write_text(json.dumps(results))
