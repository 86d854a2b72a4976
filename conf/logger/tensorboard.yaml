# Needs the extra `tensorboard`.
_target_: lightning.pytorch.loggers.TensorBoardLogger
name: tensorboard # a folder in the run's
default_hp_metric: false
