defaults: [shared/files, shared/labels, _self_]

_target_: nonlinlab.data.read_vectors
kind: vectors
ignore: []
columns: {x: null, y: null, id: null, split: null, train: null, val: null, test: null} # each role's array
