# @package _global_
defaults:
  - shared/graph_files
  - _self_
  - override /optimizer: muon
  - override /scheduler: linear

data:
  _target_: nonlinlab.data.read_graphs
