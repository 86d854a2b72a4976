# @package _global_
defaults:
  - override /model: projector_gnn

sweep:
  space:
    optimizer.lr: {low: 3.0e-4, high: 3.0e-2, log: true}
    optimizer.weight_decay: {low: 1.0e-4, high: 0.3, log: true}
    model.hidden_channels: {choices: [16, 32, 64]}
    model.num_layers: {low: 2, high: 5}
    model.dropout: {low: 0.0, high: 0.5}
    model.adjacency: {choices: [raw, normalised]}
    model.projectors: {choices: [8, 16]}
