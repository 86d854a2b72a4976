early_stopping:
  _target_: lightning.pytorch.callbacks.EarlyStopping
  monitor: ${monitor} # `mode` follows from the score, unless you add it
  patience: 10
  min_delta: 0.0
