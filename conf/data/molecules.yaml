defaults: [shared/files, _self_]

_target_: nonlinlab.data.read_molecules
kind: molecules
batch_size: 16
test_path: null # a separate file of test frames
length_unit: null # for a file that states none: Å by default; or Bohr, nm, pm
energy_unit: null # eV in extended XYZ; or meV, Hartree, Ry, kcal/mol, kJ/mol
ignore: [] # what to leave unread, such as stress, or the cell of frames that are not periodic
columns: {numbers: null, positions: null, cell: null, energy: null, forces: null, stress: null,
          split: null, train: null, val: null, test: null}

suggests:
  muon: {weight_decay: 0.01, adamw_factor: 1.0}
