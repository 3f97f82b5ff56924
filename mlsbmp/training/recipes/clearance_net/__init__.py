"""Training ``clearance-net``."""
