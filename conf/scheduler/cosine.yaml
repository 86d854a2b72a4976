# A fixed horizon: such a run cannot be extended.
_target_: torch.optim.lr_scheduler.CosineAnnealingLR
T_max: ${trainer.max_epochs}
