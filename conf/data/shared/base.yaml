# @package data
batch_size: 32 # over all ranks
seed: 0
standardise: true # scale the inputs by the training split
folds: null # cross-validate over this many stratified folds
fold: 0 # which of them, or of a split file's; for generated data, which fresh draw
