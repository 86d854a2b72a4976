# @package data
task: auto # or classification, regression
label: null # the name of the labels' column or array, or a list of them
classes: [] # by default the labels of the samples that are in the split
unlabelled: [] # labels that say that a sample has none, such as [-1] or [NA]
