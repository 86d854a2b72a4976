# @package model
_target_: nonlinlab.nn.GraphNetwork
kind: graphs
layer: {_partial_: true}
residual: true
pooling: root # sum / √nodes; or mean, sum, max
walk_steps: 16 # of the random-walk encoding
input_dropout: 0.0 # of the nodes' given features
diffusion: null # true smooths nodes' predictions over the graph; by default only a model with the projector does

# The default of each is after the comma, unless the data suggests its own, as data=nodes and data=smiles do.
hidden_channels: ${oc.select:data.suggests.hidden_channels,32}
embed: ${oc.select:data.suggests.embed,false} # a linear map to that width before the first layer
encoding: ${oc.select:data.suggests.encoding,none} # or random_walk: the chances that a walk returns, as features
virtual_node: ${oc.select:data.suggests.virtual_node,false}
num_layers: ${oc.select:data.suggests.num_layers,3}
adjacency: ${oc.select:data.suggests.any_adjacency,null} # the layer's own; or raw, or normalised: D^-½ (A + I) D^-½
norm: ${oc.select:data.suggests.norm,batch} # or layer, none
dropout: ${oc.select:data.suggests.dropout,0.0}
readout: ${oc.select:data.suggests.readout,all} # the head sees the input and every layer; or last
head: ${oc.select:data.suggests.head,mlp} # or linear
