from .arm.proxy import ArmProxy as ArmProxy
from .clearance_net import ClearanceNet as ClearanceNet
