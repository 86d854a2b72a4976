# @package data
batch_size: 32 # over all ranks
num_workers: 0 # processes that make batches; 0 makes them in the training process
seed: 0
standardise: true # scale the inputs by the training split
folds: null # cross-validate over this many stratified folds
fold: 0 # which of them, or of a split file's; for generated data, which fresh draw
