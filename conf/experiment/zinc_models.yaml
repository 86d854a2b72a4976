# @package _global_
# projector_gnn against its ablation and its rivals on ZINC. Give data.path.
defaults:
  - zinc

compare:
  seeds: 3
  variants:
    projector_gnn: model=projector_gnn
    with_relu: model=projector_gnn model.activation=relu
    no_projector: model=projector_gnn model.svd=none
    gine_random_walk: >- # with the settings that its validation runs chose
      model=gine model.encoding=random_walk model.readout=last model.norm=none
      optimizer.weight_decay=0.05 optimizer.adamw_factor=0.3
    gine_random_walk_equal_time: >-
      model=gine model.encoding=random_walk model.readout=last model.norm=none
      optimizer.weight_decay=0.05 optimizer.adamw_factor=0.3 trainer.max_epochs=300
    gine: model=gine model.readout=last model.norm=none optimizer.weight_decay=0.05 optimizer.adamw_factor=0.3
    spectral_gnn: model=spectral_gnn model.hidden_channels=80 model.norm=layer
    diag_gnn: model=diag_gnn model.hidden_channels=91 model.norm=none
