defaults: [shared/files, _self_]

_target_: nonlinlab.data.read_molecules
kind: vectors
batch_size: 16
test_path: null # a separate file of test frames
