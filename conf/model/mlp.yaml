# @package _global_
defaults:
  - shared/vector_network
  - override /data: projection
  - override /scheduler: exponential

model:
  _target_: nonlinlab.nn.MLP
  activation: silu
  match_parameters: true # with an equivariant_mlp of the same hidden_channels and num_layers
  augment: false # train on randomly rotated samples
