"""Training ``neural-astar``."""
