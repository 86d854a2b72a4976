defaults:
  - _self_
  - trainer: default
  - optimizer: adamw
  - scheduler: constant
  - logger: wandb
  - data: synthetic_graphs # each model chooses its own; data= on the command line wins
  - model: diag_gnn
  - experiment: null
  - sweep: null
  - debug: null

seed: 0 # weights, batch order and dropout; data.seed fixes the data and its split
name: null # the label in W&B and reports; by default the model's
dataset: null # the data's label; reports compare only runs that share it
group: null # the W&B group

output_dir: null # by default a new folder under outputs/
resume: null # the folder of a run to continue
trust: false # let a resumed run execute the `_target_`s that it names
checkpoint_seconds: 30
threads: null # by default one for small layers, else all

monitor: val/loss # chooses the best epoch
patience: null # epochs without a better score before stopping
test: true # score the test split at the end
parameter_budget: null # if set, model.hidden_channels is chosen to come nearest to it

stability:
  every: 10 # epochs between probes; null turns them off
  probe_size: 32 # validation samples in the probe batch
