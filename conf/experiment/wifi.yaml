# @package _global_
# The worked example: give data.path, a file made by examples/wifi.py.
defaults:
  - override /model: equivariant_mlp
  - override /data: vectors
  - override /scheduler: cosine

data: {split: ordered} # neighbouring packets are alike, so a random split would leak
trainer: {max_epochs: 40}
