# @package _global_
model:
  kind: vectors
  hidden_channels: 32
  num_layers: 3
optimizer: {lr: 0.01}
