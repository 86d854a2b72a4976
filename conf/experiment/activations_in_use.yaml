# @package _global_
# The comparison of `activations`, in the force field and the precoder, which have no bias to leave out.
# NONLINLAB_DATA is a folder with molecules/rmd17_ethanol.
defaults:
  - override /scheduler: linear

model: {hidden_channels: 16}
trainer: {max_epochs: 20}

compare:
  seeds: 4
  candidates: [optimizer.lr=0.005, optimizer.lr=0.02]
  datasets:
    ethanol: >-
      model=equivariant_gnn data=molecules data.batch_size=10 data.fractions=[0.85,0.05,0.1]
      data.path=${oc.env:NONLINLAB_DATA,data}/molecules/rmd17_ethanol/train.xyz
      data.test_path=${oc.env:NONLINLAB_DATA,data}/molecules/rmd17_ethanol/test_MD.xyz
    beamforming: >-
      model=equivariant_set data=beamforming data.users=[2,8] data.snr_db=[0,25] data.num_train=4000 data.batch_size=64
  variants:
    softsign: model.activation=softsign
    identity: model.activation=identity
    threshold: model.activation=threshold
    sigmoid_learned: model.activation=sigmoid
    sigmoid_fixed: model.activation=sigmoid model.kappa=fixed
    tanh_learned: model.activation=tanh
    tanh_fixed: model.activation=tanh model.kappa=fixed
    leaky_relu_learned: model.activation=leaky_relu
    leaky_relu_fixed: model.activation=leaky_relu model.kappa=fixed
  claims:
    - {text: Sigmoid beats softsign., metric: test/loss, of: sigmoid_learned, below: softsign}
    - {text: Sigmoid beats the identity., metric: test/loss, of: sigmoid_learned, below: identity}
    - {text: Sigmoid beats the threshold., metric: test/loss, of: sigmoid_learned, below: threshold}
    - {text: Learning κ helps., metric: test/loss, of: sigmoid_learned, below: sigmoid_fixed}
