"""Training ``stopping``."""
