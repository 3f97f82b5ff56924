from .arm.network import ArmPathNet as ArmPathNet
from .arm.sampler import ArmSampler as ArmSampler
from .density import DensitySampler as DensitySampler
from .guide.model import ArmGuide as ArmGuide
from .neural.sampler import NeuralSampler as NeuralSampler
from .neural.sampler import PathNet as PathNet
