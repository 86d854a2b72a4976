_target_: torch.optim.lr_scheduler.ExponentialLR
gamma: 0.96 # for each epoch
