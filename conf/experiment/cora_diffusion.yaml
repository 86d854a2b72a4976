# @package _global_
# projector_gnn and gcn on Cora, each with and without the diffusion of its predictions. Give data.path.
defaults:
  - override /data: nodes
  - override /optimizer: muon
  - override /scheduler: linear

monitor: val/accuracy
model: {num_layers: 2, hidden_channels: 64, input_dropout: 0.8}
trainer: {max_epochs: 100}
stability: {every: 50}

compare:
  seeds: 10
  variants:
    projector_gnn: model=projector_gnn
    projector_no_diffusion: model=projector_gnn model.diffusion=false
    gcn: model=gcn
    gcn_diffusion: model=gcn model.diffusion=true
  candidates:
    - optimizer.lr=0.03 optimizer.weight_decay=2
    - optimizer.lr=0.03 optimizer.weight_decay=0.5
    - optimizer.lr=0.01 optimizer.weight_decay=0.5
    - optimizer.lr=0.03 optimizer.weight_decay=2 model.residual=false
