defaults: [shared/graph_files, _self_]

_target_: nonlinlab.data.read_nodes

# One large graph has hubs and few labels, so its network is shallower and more constrained.
suggests:
  {num_layers: 2, adjacency: normalised, residual: false, norm: none, dropout: 0.5, readout: last, head: linear,
   any_adjacency: prefer_normalised} # for a layer of the user's, which may be one of PyG's and have only its own
