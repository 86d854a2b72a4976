defaults: [shared/base, _self_]

_target_: nonlinlab.data.projection
kind: vectors
num_train: 1000
num_val: 200
num_test: 1000
n: 8
scale: 1.0 # the typical length of u and v
homogeneous: true # y scales with x, so the model can serve any scale
