"""The callbacks of every run, one job each."""
