defaults: [shared/files, shared/labels, _self_]

_target_: nonlinlab.data.read_vectors
kind: vectors
axes: null # by default [samples,components,vectors]
scalars: [] # arrays with a further input for each sample
homogeneous: false # y scales with x, so the model can serve any scale
ignore: []
columns: {x: null, y: null, id: null, split: null, train: null, val: null, test: null} # each role's array
