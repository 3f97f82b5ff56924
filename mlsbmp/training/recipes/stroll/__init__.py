"""Training ``stroll``."""
