defaults: [shared/graph_network, _self_]

layer: {_target_: nonlinlab.nn.SpectralConv}
adjacency: ${oc.select:data.suggests.adjacency,raw}
shift: 0.1 # where c starts
svd: stable # or none
