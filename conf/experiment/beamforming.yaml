# @package _global_
# One precoder for 2 to 8 users, at 0 to 25 dB.
defaults:
  - override /model: equivariant_set
  - override /data: beamforming

data: {users: [2, 8], snr_db: [0, 25], num_train: 20000, batch_size: 64}
optimizer: {lr: 0.003}
trainer: {max_epochs: 18}
