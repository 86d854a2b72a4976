# @package _global_
# Every graph model on ten fresh draws of the paper's synthetic graphs.
defaults:
  - shared/graph_models
  - override /data: synthetic_graphs

parameter_budget: 10000

compare:
  seeds: 10
  reseed_data: true
