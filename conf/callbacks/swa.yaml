# The run keeps the average, in place of its best epoch's weights. Like a fixed horizon, it cannot be extended.
swa:
  _target_: lightning.pytorch.callbacks.StochasticWeightAveraging
  swa_lrs: 1.0e-3
  swa_epoch_start: 0.8
  annealing_epochs: 10
