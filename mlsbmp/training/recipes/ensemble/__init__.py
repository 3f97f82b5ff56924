"""Training ``ensemble``."""
