# Muon for the hidden matrices, and AdamW for the other parameters.
_target_: nonlinlab.training.muon.Muon
lr: 0.01
weight_decay: ${oc.select:data.suggests.muon.weight_decay,0.05}
momentum: 0.95
adamw_factor: ${oc.select:data.suggests.muon.adamw_factor,0.3} # AdamW's rate, as a multiple of lr
