# @package data
defaults: [files, labels, _self_]

kind: graphs
dataset: null # in place of path: a PyG data set, by its _target_
directed: null # by default edge tables are undirected, and matrices are as stored
categorical: [] # columns of numbers that are really categories
edge_features: [] # columns or arrays of the edges to use; by default none
graph_features: [] # and of whole graphs
ignore: [] # columns to leave out
keep: [] # columns that are features, though they look like row numbers, names or the label
columns: # the column or array for a role, where it has none of the usual names
  {graph: null, node: null, source: null, target: null, weight: null, label: null, adjacency: null, x: null, y: null,
   id: null, split: null, train: null, val: null, test: null}
