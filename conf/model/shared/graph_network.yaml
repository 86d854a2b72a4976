# @package model
_target_: nonlinlab.nn.GraphNetwork
kind: graphs
layer: {_partial_: true}
hidden_channels: 32
num_layers: 3
adjacency: raw # or normalised: D^-½ (A + I) D^-½
pooling: root # sum / √nodes; or mean, sum, max
residual: true
norm: batch # or layer, none
dropout: 0.0
readout: all # the head sees the input and every layer; or last
head: mlp # or linear
