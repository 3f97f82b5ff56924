"""Collision proxies: cheap, learned guesses at clearance."""

from mlsbmp.collision.arm_proxy import ArmProxy
from mlsbmp.collision.clearance_net import ClearanceNet

__all__ = ["ArmProxy", "ClearanceNet"]
