# @package _global_
defaults:
  - shared/files
  - shared/labels
  - _self_
  - override /optimizer: muon
  - override /scheduler: linear

data:
  _target_: nonlinlab.data.read_smiles
  kind: graphs
  graph_features: [] # columns to use beside the molecule; by default none
  categorical: [] # those of them whose numbers are really categories
  keep: [] # and those that are used though they seem to give the label away
  ignore: [] # features of atoms and bonds to leave out
  columns: {smiles: null, id: null, label: null, split: null, train: null, val: null, test: null}

  # For an assay of a thousand to tens of thousands of molecules.
  suggests:
    hidden_channels: 64
    embed: true
    encoding: random_walk
    virtual_node: true
    readout: last
    max_epochs: 30
    monitor: null # the rate has fallen to 0 by then, and a small validation set mostly chooses noise
    muon: {weight_decay: 0.7}
