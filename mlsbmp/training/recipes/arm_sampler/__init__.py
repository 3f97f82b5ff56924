"""Training ``arm-sampler``."""
