# A moving average of the weights is what is validated, kept and tested.
ema:
  _target_: lightning.pytorch.callbacks.EMAWeightAveraging
  decay: 0.99 # for each step
