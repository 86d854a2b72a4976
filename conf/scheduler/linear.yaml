# Warm-up and linear decay, at every step.
_target_: nonlinlab.training.schedule.LinearSchedule
total_iters: ${trainer.max_epochs}
warmup: 0.05 # a share of the run
end_factor: 0.0 # of the peak rate
restarts: [] # epochs at which it begins again; extending a run adds one
