# Warm-up and linear decay, at every step. A fixed horizon: such a run cannot be extended.
_target_: nonlinlab.training.schedule.LinearSchedule
total_iters: ${trainer.max_epochs}
warmup: 0.05 # a share of the run
end_factor: 0.0 # of the peak rate
