defaults: [shared/graph_network, _self_]

layer: {_target_: nonlinlab.nn.GCNConv}
adjacency: normalised
activation: relu
bias: true
