# @package data
task: auto # or classification, multilabel, regression
label: null # the name of the labels' column or array, or a list of them
classes: [] # by default the labels of the samples that are in the split
positive: null # which of two classes average precision is about
group: null # a column or array; the split keeps samples with the same value together
unlabelled: [] # labels that say that a sample has none, such as [-1] or [NA]
