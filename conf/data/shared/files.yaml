# @package data
defaults: [base, _self_]

path: null
split: auto # the data's own, else random; or random, ordered, or a .json or .csv file
fractions: [0.8, 0.1, 0.1]
