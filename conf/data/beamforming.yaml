defaults: [shared/base, _self_]

_target_: nonlinlab.data.beamforming
kind: vectors
batch_size: 128
num_train: 20000
num_val: 1000
num_test: 2000
antennas: 8
users: 4
snr_db: 10.0
