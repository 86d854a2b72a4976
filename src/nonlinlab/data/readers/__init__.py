"""From each file format to a data set."""
