# @package _global_
# Name the operation that first gives a NaN gradient.
defaults:
  - override /logger: none

trainer: {detect_anomaly: true}
