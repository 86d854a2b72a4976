# @package _global_
# The three original activations against the generalised ones that the paper names, with κ learned or fixed, with and
# without the bias. The runs are short, so this measures what is learned in a small budget.
defaults:
  - override /model: equivariant_mlp
  - override /scheduler: cosine

parameter_budget: 8000
trainer: {max_epochs: 20, gradient_clip_val: 1.0}

compare:
  seeds: 4
  candidates: [optimizer.lr=0.005, optimizer.lr=0.02]
  datasets:
    projection: data=projection data.homogeneous=false
    beamforming: data=beamforming data.num_train=4000 data.num_val=500 data.num_test=1000
    lennard_jones: data=lennard_jones data.num_train=5000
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
    softsign_no_bias: model.activation=softsign model.bias=false
    identity_no_bias: model.activation=identity model.bias=false
    threshold_no_bias: model.activation=threshold model.bias=false
    sigmoid_learned_no_bias: model.activation=sigmoid model.bias=false
    sigmoid_fixed_no_bias: model.activation=sigmoid model.kappa=fixed model.bias=false
    tanh_learned_no_bias: model.activation=tanh model.bias=false
    tanh_fixed_no_bias: model.activation=tanh model.kappa=fixed model.bias=false
    leaky_relu_learned_no_bias: model.activation=leaky_relu model.bias=false
    leaky_relu_fixed_no_bias: model.activation=leaky_relu model.kappa=fixed model.bias=false
  claims:
    - {text: Sigmoid beats softsign., metric: test/loss, of: sigmoid_learned, below: softsign}
    - {text: Sigmoid beats the identity., metric: test/loss, of: sigmoid_learned, below: identity}
    - {text: Sigmoid beats the threshold., metric: test/loss, of: sigmoid_learned, below: threshold}
    - {text: Learning κ helps., metric: test/loss, of: sigmoid_learned, below: sigmoid_fixed}
    - {text: The bias helps., metric: test/loss, of: sigmoid_learned, below: sigmoid_learned_no_bias}
