_target_: torch.optim.Adam
lr: 0.005
weight_decay: 0.0
