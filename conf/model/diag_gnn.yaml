defaults: [shared/graph_network, _self_]

layer: {_target_: nonlinlab.nn.DiagonalizeConv}
adjacency: ${oc.select:data.suggests.adjacency,raw}
bias: true
normalisation: row # or graph, none
eps: 1.0e-6
regularisation: 1.0e-4
regularise: loss # or output, as the paper words it
svd: stable # or stock (torch.linalg.svd), none
sign: hard # true UΣ; or smooth
rank: null # keep only this many columns
damping: 1.0e-4
