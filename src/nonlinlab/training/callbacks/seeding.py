"""Random numbers that depend on the epoch, and not on where a run was stopped."""

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer


class SeedEpochs(Callback):
    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        entropy = np.random.SeedSequence([self.seed, trainer.current_epoch, trainer.global_rank])
        seed = int(entropy.generate_state(1)[0])
        torch.default_generator.manual_seed(seed)  # torch.manual_seed takes a millisecond
        if module.device.type == "cuda":
            torch.cuda.manual_seed(seed)
