"""Training ``policy``."""
