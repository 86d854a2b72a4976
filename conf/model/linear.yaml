defaults: [shared/graph_network, _self_]

layer: {_target_: nonlinlab.nn.LinearConv}
adjacency: normalised
