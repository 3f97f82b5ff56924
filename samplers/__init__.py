"""Learned samplers."""

from mlsbmp.samplers.density import DensitySampler
from mlsbmp.samplers.neural import NeuralSampler
from mlsbmp.samplers.path_net import PathNet

__all__ = ["DensitySampler", "NeuralSampler", "PathNet"]
