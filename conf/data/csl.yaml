# @package _global_
defaults:
  - shared/base
  - _self_
  - override /optimizer: muon
  - override /scheduler: linear

data:
  _target_: nonlinlab.data.circular_skip_links
  kind: graphs
  num_train: 1000
  num_val: 50
  num_test: 150
