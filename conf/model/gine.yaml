defaults: [shared/graph_network, _self_]

layer: {_target_: nonlinlab.nn.GINEConv}
embed: true # an edge's features are added to a node's, which needs some width
adjacency: ${oc.select:data.suggests.adjacency,raw}
activation: relu
