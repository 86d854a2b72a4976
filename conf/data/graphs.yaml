defaults: [shared/graph_files, _self_]

_target_: nonlinlab.data.read_graphs
