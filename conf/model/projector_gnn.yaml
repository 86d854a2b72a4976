defaults: [shared/graph_network, _self_]

layer: {_target_: nonlinlab.nn.ProjectorConv}
embed: true
encoding: none # the projector sees rings,
virtual_node: false # and reaches across the graph
norm: none # each layer has its own
readout: last
adjacency: ${oc.select:data.suggests.adjacency,raw}
projectors: 8 # matrices that each layer decomposes; fastest as a multiple of 8
svd: projector # or none
activation: identity # or relu, silu, ... on one factor of the layer's product
