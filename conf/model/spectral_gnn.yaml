defaults: [shared/graph_network, _self_]

layer: {_target_: nonlinlab.nn.SpectralConv}
shift: 0.1 # where c starts
svd: stable # or none
