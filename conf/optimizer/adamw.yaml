_target_: torch.optim.AdamW
lr: ${oc.select:data.suggests.adamw.lr,0.005}
weight_decay: ${oc.select:data.suggests.adamw.weight_decay,0.0}
