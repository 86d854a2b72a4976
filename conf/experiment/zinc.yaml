# @package _global_
# One run of projector_gnn on ZINC, within 100,000 parameters. Give data.path.
defaults:
  - override /data: graphs
  - override /model: projector_gnn

data: {edge_features: [bond], batch_size: 64}
model: {hidden_channels: 72, num_layers: 4}
task: {loss: l1}
optimizer: {lr: 0.004, weight_decay: 0.1, adamw_factor: 1.0}
trainer: {max_epochs: 200}
