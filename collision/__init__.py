"""Collision proxies: cheap, learned guesses at clearance."""

from mlsbmp.collision.arm_proxy import ArmProxy

__all__ = ["ArmProxy"]
