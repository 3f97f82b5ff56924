"""Collision proxies: cheap, learned guesses at clearance."""

from mlsbmp.collision.arm.proxy import ArmProxy
from mlsbmp.collision.clearance_net import ClearanceNet

__all__ = ["ArmProxy", "ClearanceNet"]
