# @package data
batch_size: 32 # over all ranks
seed: 0
folds: null # cross-validate over this many stratified folds
fold: 0 # which of them, or of a split file's; for generated data, which fresh draw
