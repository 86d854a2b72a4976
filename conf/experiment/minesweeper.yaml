# @package _global_
# projector_gnn, its ablation and gcn on the ten splits of minesweeper, with about 39,000 parameters. Give data.path.
defaults:
  - override /data: nodes
  - override /optimizer: muon
  - override /scheduler: linear

monitor: val/auroc
model: {num_layers: 8, dropout: 0.2, readout: all, head: mlp, diffusion: false}
optimizer: {lr: 0.05, weight_decay: 0.1, adamw_factor: 1.0}
trainer: {max_epochs: 100}
stability: {every: 50}

compare:
  seeds: 1
  folds: 10
  metric: test/auroc
  variants: # each with the settings that the first split's validation nodes chose
    projector_gnn: model=projector_gnn model.num_layers=6 model.dropout=0.35
    no_projector: model=projector_gnn model.svd=none
    gcn: model=gcn model.hidden_channels=48
