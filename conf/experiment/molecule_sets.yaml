# @package _global_
# Three MoleculeNet sets, with the defaults of data=smiles. NONLINLAB_DATA is a folder with smiles/NAME.csv.
defaults:
  - override /data: smiles

compare:
  seeds: 3
  variants:
    projector_gnn: model=projector_gnn
    gine: model=gine
  datasets:
    esol: data.path=${oc.env:NONLINLAB_DATA,data}/smiles/esol.csv
    bace: data.path=${oc.env:NONLINLAB_DATA,data}/smiles/bace.csv
    tox21: data.path=${oc.env:NONLINLAB_DATA,data}/smiles/tox21.csv
