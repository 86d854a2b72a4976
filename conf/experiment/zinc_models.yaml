# @package _global_
# projector_gnn against its ablation and its rivals on ZINC. Give data.path.
defaults:
  - zinc

compare:
  seeds: 3
  variants:
    projector_gnn: model=projector_gnn
    gine_random_walk: >- # with the settings that its validation runs chose
      model=gine model.encoding=random_walk model.readout=last model.norm=none
      optimizer.weight_decay=0.05 optimizer.adamw_factor=0.3
    gine_random_walk_equal_time: >-
      model=gine model.encoding=random_walk model.readout=last model.norm=none
      optimizer.weight_decay=0.05 optimizer.adamw_factor=0.3 trainer.max_epochs=300
