# @package _global_
# Two epochs with a probe in each, and no W&B.
defaults:
  - override /logger: none

trainer: {max_epochs: 2}
stability: {every: 1}
