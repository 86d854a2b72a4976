lr_monitor:
  _target_: lightning.pytorch.callbacks.LearningRateMonitor
  log_momentum: false
  log_weight_decay: false
