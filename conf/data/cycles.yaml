# @package _global_
defaults:
  - shared/base
  - _self_
  - override /optimizer: muon
  - override /scheduler: linear

data:
  _target_: nonlinlab.data.cycle_counts
  kind: graphs
  num_train: 2000
  num_val: 200
  num_test: 1000
  num_nodes: 30
  length: 6 # of the cycles that are counted
