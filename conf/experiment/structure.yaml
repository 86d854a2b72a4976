# @package _global_
# Tasks that message passing cannot learn. NONLINLAB_DATA is a folder with tables/exp.
defaults:
  - override /data: cycles

parameter_budget: 18000
trainer: {max_epochs: 50}

compare:
  seeds: 3
  variants:
    projector_gnn: model=projector_gnn
    gin: model=gin model.norm=layer # all its nodes are alike, so batch norm would divide by almost 0
  datasets:
    exp: data=graphs data.path=${oc.env:NONLINLAB_DATA,data}/tables/exp trainer.max_epochs=20
    csl: data=csl data.batch_size=100 trainer.max_epochs=100
    cycles_of_5: data.length=5
    cycles_of_6: data.length=6
