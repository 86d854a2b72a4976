# @package _global_
# Give data.path, and data.test_path if the test frames have a file of their own.
defaults:
  - override /model: equivariant_mlp
  - override /data: molecules
  - override /scheduler: cosine

model: {num_layers: 2}
trainer: {max_epochs: 150, gradient_clip_val: 1.0}
