"""Planning in a learned latent space: L2RRT (Ichter and Pavone 2019)."""

from mlsbmp.latent.model import LatentModel

__all__ = ["LatentModel"]
