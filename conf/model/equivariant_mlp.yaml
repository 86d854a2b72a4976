# @package _global_
defaults:
  - shared/vector_network
  - shared/activation
  - override /data: projection
  - override /scheduler: exponential

model:
  _target_: nonlinlab.nn.EquivariantMLP
  invariant: norm # or squared_norm, log_norm, inner_product
  bias: true
  residual: true
  norm: null # by default on for the gates that grow without bound
