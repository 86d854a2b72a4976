# @package data
defaults: [files, _self_]

kind: graphs
dataset: null # in place of path: a PyG data set, by its _target_
task: auto # or classification, regression
label: null # the label column's name, or a list of them
directed: null # by default edge tables are undirected, and matrices are as stored
categorical: [] # columns of numbers that are really categories
ignore: [] # columns to leave out
