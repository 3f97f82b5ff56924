"""Sampling planners, each an ``ompl.base.Planner``."""

from mlsbmp.planners.ompl_control import KinoRRT
from mlsbmp.planners.ompl_optimal import (
    InformedRRTstar,
    LearnedInformedRRTstar,
    NeuralRRTstar,
    RRTstar,
)
from mlsbmp.planners.ompl_planners import ClearanceRRT, RRTConnect

__all__ = [
    "ClearanceRRT",
    "InformedRRTstar",
    "KinoRRT",
    "LearnedInformedRRTstar",
    "NeuralRRTstar",
    "RRTConnect",
    "RRTstar",
]
