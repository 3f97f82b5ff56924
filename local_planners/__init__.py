"""Local planners: the optimiser that closes the gaps of a trajectory."""
