# @package _global_
# Does UΣ help where each graph's features come in a basis of their own?
defaults:
  - override /data: point_clouds

monitor: val/accuracy
parameter_budget: 10000

compare:
  seeds: 1
  folds: 8
  variants:
    diag_gnn: model=diag_gnn
    diag_no_svd: model=diag_gnn model.svd=none
    spectral_gnn: model=spectral_gnn
    gin: model=gin
  datasets:
    rotated_3d: data.dimensions=3
    rotated_16d: data.dimensions=16
    upright_3d: data.rotate=false
