"""Many runs: grids, comparisons and sweeps."""
