# @package model
# The gate f: sigmoid, tanh, leaky_relu, relu, silu, gelu, softplus, learned; softsign, identity, threshold.
activation: sigmoid
kappa: per_channel # or shared, fixed
kappa_init: null
residue: 0.1 # softsign's a
leak: 0.1 # threshold's k
cutoff: 1.0 # threshold's c
