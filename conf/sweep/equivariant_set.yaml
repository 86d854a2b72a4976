# @package _global_
defaults:
  - override /model: equivariant_set

sweep:
  space:
    optimizer.lr: {low: 3.0e-4, high: 3.0e-2, log: true}
    model.hidden_channels: {choices: [16, 32, 64]}
    model.num_layers: {low: 2, high: 5}
    model.activation: {choices: [sigmoid, tanh, softplus, learned]}
