defaults:
  - _self_
  - trainer: default
  - optimizer: adamw # a kind of data may choose its own, and its scheduler
  - scheduler: constant
  - logger: wandb
  - callbacks: null # one option, or a list of them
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
init_from: null # a run whose best weights, scaling and vocabularies start this one
trust: false # let a stored run execute the `_target_`s that it names
checkpoint_seconds: 30
threads: null # by default one for small layers, else all

monitor: ${oc.select:data.suggests.monitor,val/loss} # chooses the best epoch; null keeps the last
patience: null # epochs without a better score before stopping
test: true # score the test split at the end
parameter_budget: null # if set, model.hidden_channels is chosen to come nearest to it

task: # the data decides the task; these change it
  loss: null # in place of the usual loss: mse, l1, huber, or a `_target_`
  class_weights: null # balanced, or a weight for some classes or labels, such as {toxic: 5}
  weight: 1.0
  metrics: {} # further scores: a name for each torchmetrics `_target_`
  outputs: {} # further outputs of the model: a name for each {loss, weight, metrics}
  directions: {} # min or max, for a score that does not say which is better

callbacks: {} # a name for each Lightning callback's `_target_`

stability:
  every: 10 # epochs between probes; null turns them off
  probe_size: 32 # validation samples in the probe batch
