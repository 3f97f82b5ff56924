"""Training ``l2rrt``."""
