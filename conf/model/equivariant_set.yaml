# @package _global_
defaults:
  - shared/activation
  - _self_
  - override /data: beamforming
  - override /scheduler: linear

model:
  _target_: nonlinlab.nn.EquivariantSet
  kind: sets
  hidden_channels: 32
  num_layers: 4
  svd: stable # or none
  invariant: norm # or squared_norm, log_norm
trainer: {gradient_clip_val: 0.1}
