# @package _global_
# Four TU sets on the ten folds of Errica et al., 2020. NONLINLAB_DATA is a folder with tu/NAME and folds/NAME.json.
defaults:
  - shared/graph_models
  - override /data: graphs
  - override /optimizer: adamw
  - override /scheduler: cosine

monitor: val/accuracy
parameter_budget: 20000
trainer: {max_epochs: 25}
optimizer: {lr: 0.01, weight_decay: 0.1}

compare:
  seeds: 1
  candidates:
    - model.num_layers=4 model.dropout=0.0
    - model.num_layers=2 model.dropout=0.3
  datasets:
    NCI1:
      overrides: >-
        data.path=${oc.env:NONLINLAB_DATA,data}/tu/NCI1 data.split=${oc.env:NONLINLAB_DATA,data}/folds/NCI1.json
        data.batch_size=64 trainer.max_epochs=40
      candidates: [model.num_layers=4 model.dropout=0.0] # the largest set affords one
    PROTEINS: >-
      data.path=${oc.env:NONLINLAB_DATA,data}/tu/PROTEINS data.split=${oc.env:NONLINLAB_DATA,data}/folds/PROTEINS.json
    ENZYMES: >-
      data.path=${oc.env:NONLINLAB_DATA,data}/tu/ENZYMES data.split=${oc.env:NONLINLAB_DATA,data}/folds/ENZYMES.json
      trainer.max_epochs=80
    IMDB-BINARY: >-
      data.path=${oc.env:NONLINLAB_DATA,data}/tu/IMDB-BINARY
      data.split=${oc.env:NONLINLAB_DATA,data}/folds/IMDB-BINARY.json
