# @package _global_
defaults:
  - shared/vector_network
  - override /data: projection
  - override /scheduler: exponential

model:
  _target_: nonlinlab.nn.EquivariantMLP
  # The gate f: sigmoid, tanh, leaky_relu, relu, silu, gelu, softplus, learned; softsign, identity, threshold.
  activation: sigmoid
  invariant: norm # or squared_norm, log_norm, inner_product
  kappa: per_channel # or shared, fixed
  kappa_init: null
  residue: 0.1 # softsign's a
  leak: 0.1 # threshold's k
  cutoff: 1.0 # threshold's c
  bias: true
  residual: true
  norm: null # by default on for the gates that grow without bound
