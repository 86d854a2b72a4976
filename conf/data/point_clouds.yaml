# @package _global_
defaults:
  - shared/base
  - _self_
  - override /optimizer: muon
  - override /scheduler: linear

data:
  _target_: nonlinlab.data.point_clouds
  kind: graphs
  num_train: 200
  num_val: 200
  num_test: 1000
  num_nodes: 24
  dimensions: 3
  noise: 0.2 # the clouds have a deviation of 1
  rotate: true # give each cloud a random orthogonal basis
