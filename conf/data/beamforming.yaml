defaults: [shared/files, _self_]

_target_: nonlinlab.data.beamforming
kind: vectors
batch_size: 128
snr_db: 10.0 # or a range such as [0,25]; with data.path, also the name of an array
noise_power: null # in place of the SNR, for a total power of 1

# Rayleigh channels, unless data.path is given.
num_train: 20000
num_val: 1000
num_test: 2000
antennas: 8
users: 4 # or a range such as [2,8]

# The channels in data.path.
axes: null # such as [samples,users,antennas]
group: null
ignore: []
columns: {x: null, id: null, split: null, train: null, val: null, test: null}
