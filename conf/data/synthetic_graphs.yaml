defaults: [shared/base, _self_]

_target_: nonlinlab.data.synthetic_graphs
kind: graphs
num_train: 100
num_val: 100
num_test: 1000
num_nodes: 10
num_features: 10
