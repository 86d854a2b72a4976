# @package _global_
# Node classification in the manner of Kipf and Welling, 2016. Give data.path.
defaults:
  - shared/graph_models
  - override /data: nodes
  - override /optimizer: adam

monitor: val/accuracy
parameter_budget: 100000
model: {num_layers: 2, embed: false, residual: false}
trainer: {max_epochs: 150}
stability: {every: 50}
optimizer: {lr: 0.01, weight_decay: 5.0e-3}

compare:
  seeds: 5
  candidates: [optimizer.weight_decay=5e-4, optimizer.weight_decay=5e-3, optimizer.weight_decay=2e-2]
