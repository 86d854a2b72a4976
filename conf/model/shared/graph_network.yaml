# @package model
_target_: nonlinlab.nn.GraphNetwork
kind: graphs
layer: {_partial_: true}
hidden_channels: 32
pooling: root # sum / √nodes; or mean, sum, max
encoding: none # or random_walk: the chances that a walk returns, as further node features
walk_steps: 16
virtual_node: false
embed: false # a linear map to hidden_channels before the first layer

# The default of each is after the comma, unless the data suggests its own, as data=nodes does.
num_layers: ${oc.select:data.suggests.num_layers,3}
adjacency: ${oc.select:data.suggests.any_adjacency,null} # the layer's own; or raw, or normalised: D^-½ (A + I) D^-½
residual: ${oc.select:data.suggests.residual,true}
norm: ${oc.select:data.suggests.norm,batch} # or layer, none
dropout: ${oc.select:data.suggests.dropout,0.0}
readout: ${oc.select:data.suggests.readout,all} # the head sees the input and every layer; or last
head: ${oc.select:data.suggests.head,mlp} # or linear
