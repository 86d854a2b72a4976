# @package _global_
# Figures 1 and 2 of the DiagonalizeGNN paper, under its protocol and under our defaults.
# The paper gives no depth, width or optimiser; all models get the same ones, untuned.
defaults:
  - override /data: synthetic_graphs

compare:
  seeds: 20
  reseed_data: true
  datasets:
    paper_protocol:
      overrides: >-
        data.standardise=false model.adjacency=raw model.pooling=mean model.residual=false model.norm=none
        model.readout=last model.head=linear model.num_layers=2 parameter_budget=1000 optimizer=adam optimizer.lr=0.01
      variants:
        svd: model=diag_gnn
        gcn: model=gcn model.bias=false
        linear: model=linear
        stock_svd: model=diag_gnn model.svd=stock
        svd_removed: model=diag_gnn model.svd=none
    our_defaults:
      overrides: parameter_budget=8600
      variants:
        svd: model=diag_gnn
        gcn: model=gcn
        linear: model=linear
        stock_svd: model=diag_gnn model.svd=stock
        svd_removed: model=diag_gnn model.svd=none
  claims:
    - text: SVD and GCN reach about the same training loss (within 0.05).
      metric: final/train/loss
      of: svd
      near: gcn
      margin: 0.05
    - text: The linear model's loss swings between 1 and 500 (its peak passes 100).
      metric: stability/train_loss_max
      of: linear
      at_least: 100
    - text: The linear model's training loss is rougher than the SVD model's.
      metric: stability/train_loss_roughness
      of: linear
      above: svd
    - text: SVD converges more slowly than GCN.
      metric: stability/epochs_to_converge
      of: svd
      above: gcn
    - text: SVD's held-out loss is smoother than GCN's.
      metric: stability/loss_roughness
      of: svd
      below: gcn
    - text: SVD ends with a lower held-out loss than GCN.
      metric: final/val/loss
      of: svd
      below: gcn
