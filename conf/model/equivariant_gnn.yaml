# @package _global_
defaults:
  - shared/activation
  - _self_
  - override /data: molecules
  - override /optimizer: muon
  - override /scheduler: linear

model:
  _target_: nonlinlab.nn.EquivariantGNN
  kind: molecules
  hidden_channels: 32 # fastest as a multiple of 16
  num_layers: 3
  degree: 3 # of the harmonics, from 1 to 3
  radius: 5.0 # Å
  radial_functions: 12
  activation: tanh
  invariant: null # learned, or norm for softsign and threshold; or squared_norm, log_norm, inner_product
trainer: {gradient_clip_val: 1.0}
