"""The sampler of Neural RRT*, for maps."""
