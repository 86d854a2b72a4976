# @package data
defaults: [base, _self_]

path: null
split: auto # the data's own, else random; or random, ordered, scaffold (for SMILES), or a .json or .csv file
fractions: [0.8, 0.1, 0.1]
resplit: false # pool the samples that the data itself holds out, and split them anew
split_codes: [] # the parts that 0, 1, … stand for in a split column, such as [train, test]
