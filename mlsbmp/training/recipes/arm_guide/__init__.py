"""Training ``arm-guide``."""
