defaults: [shared/files, shared/labels, _self_]

_target_: nonlinlab.data.read_smiles
kind: graphs
batch_size: 64
graph_features: [] # columns to use beside the molecule; by default none
categorical: [] # those of them whose numbers are really categories
ignore: [] # features of atoms and bonds to leave out
keep: [] # graph features that are used though they give the label away
columns: {smiles: null, id: null, label: null, split: null, train: null, val: null, test: null}
