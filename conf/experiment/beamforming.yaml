# @package _global_
defaults:
  - override /model: equivariant_mlp
  - override /data: beamforming
  - override /scheduler: cosine

model: {num_layers: 4, invariant: inner_product}
trainer: {max_epochs: 50, gradient_clip_val: 1.0}
