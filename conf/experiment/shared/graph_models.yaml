# @package compare
variants:
  spectral_gnn: model=spectral_gnn
  spectral_no_svd: model=spectral_gnn model.svd=none
  diag_gnn: model=diag_gnn
  diag_no_svd: model=diag_gnn model.svd=none
  gin: model=gin
  gcn: model=gcn
  linear: model=linear
