"""Learned samplers."""

from mlsbmp.samplers.arm import ArmSampler
from mlsbmp.samplers.arm_net import ArmPathNet
from mlsbmp.samplers.density import DensitySampler
from mlsbmp.samplers.neural import NeuralSampler
from mlsbmp.samplers.path_net import PathNet

__all__ = ["ArmPathNet", "ArmSampler", "DensitySampler", "NeuralSampler", "PathNet"]
