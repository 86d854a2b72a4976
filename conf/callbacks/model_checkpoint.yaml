# Further checkpoints, beside the run's own best.ckpt and last.ckpt.
model_checkpoint:
  _target_: lightning.pytorch.callbacks.ModelCheckpoint
  dirpath: null # by default the run's checkpoints/lightning
  monitor: ${monitor} # `mode` follows from the score, unless you add it
  save_top_k: 3
  every_n_epochs: 1
