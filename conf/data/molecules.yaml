defaults: [shared/files, _self_]

_target_: nonlinlab.data.read_molecules
kind: vectors
batch_size: 16
test_path: null # a separate file of test frames
ignore: [] # arrays to leave unread, such as the cell of frames that are not periodic
columns: {numbers: null, positions: null, forces: null, split: null, train: null, val: null, test: null}
