"""Sampling planners, each an ``ompl.base.Planner``."""

from mlsbmp.planners.ompl_planners import ClearanceRRT, RRTConnect

__all__ = ["ClearanceRRT", "RRTConnect"]
