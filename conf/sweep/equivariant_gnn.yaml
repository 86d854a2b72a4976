# @package _global_
defaults:
  - override /model: equivariant_gnn

sweep:
  space:
    optimizer.lr: {low: 3.0e-4, high: 3.0e-2, log: true}
    optimizer.weight_decay: {low: 1.0e-4, high: 0.3, log: true}
    model.hidden_channels: {choices: [16, 32, 64]}
    model.num_layers: {low: 2, high: 5}
    model.degree: {low: 2, high: 3}
    model.radius: {low: 4.0, high: 6.0}
