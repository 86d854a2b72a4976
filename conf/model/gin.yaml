defaults: [shared/graph_network, _self_]

layer: {_target_: nonlinlab.nn.GINConv}
adjacency: ${oc.select:data.suggests.adjacency,raw}
activation: relu
