# @package _global_
# A force field. Give data.path, and data.test_path if the test frames have a file of their own.
defaults:
  - override /model: equivariant_gnn
  - override /data: molecules

data: {batch_size: 10, fractions: [0.85, 0.05, 0.1]}
trainer: {max_epochs: 170}
