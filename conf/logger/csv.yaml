_target_: lightning.pytorch.loggers.CSVLogger
name: csv # a folder in the run's
