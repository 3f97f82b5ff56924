"""Training ``cost-to-go``."""
