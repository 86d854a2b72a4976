defaults: [shared/base, _self_]

_target_: nonlinlab.data.lennard_jones
kind: vectors
batch_size: 128
num_train: 10000
num_val: 1000
num_test: 2000
atoms: 4
