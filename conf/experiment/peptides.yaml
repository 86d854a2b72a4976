# @package _global_
# One run of projector_gnn on Peptides-func. Give data.path.
defaults:
  - override /data: smiles
  - override /model: projector_gnn

data: {label: [y0, y1, y2, y3, y4, y5, y6, y7, y8, y9]}
monitor: val/average_precision
model: {hidden_channels: 128, num_layers: 3, readout: all, dropout: 0.1}
optimizer: {lr: 0.003, weight_decay: 0.1}
trainer: {max_epochs: 65}
