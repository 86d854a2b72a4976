# @package _global_
# GINE on ZINC within 100,000 parameters, without and with the random-walk encoding. Give data.path.
defaults:
  - override /data: graphs
  - override /model: gine

data: {edge_features: [bond], batch_size: 64}
model: {hidden_channels: 64, num_layers: 4, readout: last}
task: {loss: l1}

compare:
  seeds: 3
  variants:
    gine: model.encoding=none
    gine_random_walk: model.encoding=random_walk
