"""Learned samplers."""

from mlsbmp.samplers.density import DensitySampler

__all__ = ["DensitySampler"]
