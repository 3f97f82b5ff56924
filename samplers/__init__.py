"""Learned samplers."""

from mlsbmp.samplers.arm.network import ArmPathNet
from mlsbmp.samplers.arm.sampler import ArmSampler
from mlsbmp.samplers.density import DensitySampler
from mlsbmp.samplers.neural.path_net import PathNet
from mlsbmp.samplers.neural.sampler import NeuralSampler

__all__ = ["ArmPathNet", "ArmSampler", "DensitySampler", "NeuralSampler", "PathNet"]
