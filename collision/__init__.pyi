from .arm.body_proxy import BodyProxy as BodyProxy
from .arm.proxy import ArmProxy as ArmProxy
from .clearance_net import ClearanceNet as ClearanceNet
