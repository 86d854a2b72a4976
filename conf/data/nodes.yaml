defaults: [shared/graph_files, _self_]

_target_: nonlinlab.data.read_nodes

# One large graph has hubs and few labels, so its network is more constrained. The embedding and the residuals keep a
# node's own features apart from its neighbours', which matters where neighbours tend to differ.
suggests:
  num_layers: 4
  embed: true
  adjacency: normalised
  any_adjacency: prefer_normalised # for a layer of the user's, which may be one of PyG's and have only its own
  norm: none
  dropout: 0.5
  readout: last
  head: linear
  max_epochs: 200
  adamw: {lr: 0.01, weight_decay: 2.0}
