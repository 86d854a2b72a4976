# @package _global_
# The two leading models of zinc_models, with their settings, on the ten folds of Errica et al., 2020.
# NONLINLAB_DATA is a folder with tu/NCI1 and folds/NCI1.json.
defaults:
  - override /data: graphs

data:
  path: ${oc.env:NONLINLAB_DATA,data}/tu/NCI1
  split: ${oc.env:NONLINLAB_DATA,data}/folds/NCI1.json
  batch_size: 64
monitor: val/accuracy
model: {hidden_channels: 72, num_layers: 4, readout: last, norm: none}
optimizer: {lr: 0.004}
trainer: {max_epochs: 50}

compare:
  seeds: 1
  variants:
    projector_gnn: model=projector_gnn optimizer.weight_decay=0.1 optimizer.adamw_factor=1
    gine_random_walk: model=gine model.encoding=random_walk
