# @package _global_
# projector_gnn against its ablation and gine on Peptides-func. Give data.path.
defaults:
  - peptides

compare:
  seeds: 2
  metric: test/average_precision
  variants:
    projector_gnn: model=projector_gnn
    no_projector: model=projector_gnn model.svd=none
    gine: model=gine model.hidden_channels=108
