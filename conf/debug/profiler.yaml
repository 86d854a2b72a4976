# @package _global_
# Two epochs, and where their time went.
defaults:
  - override /logger: none

trainer: {max_epochs: 2, profiler: simple}
