defaults: [shared/files, _self_]

_target_: nonlinlab.data.read_vectors
kind: vectors
task: auto # for y of one number a sample: or classification, regression
