"""Planning in a learned latent space."""

from mlsbmp.latent.model import LatentModel

__all__ = ["LatentModel"]
