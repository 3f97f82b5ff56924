"""Sampling planners, each an ``ompl.base.Planner``."""

from mlsbmp.bridge.adapter import ClearanceRRT, RRTConnect
from mlsbmp.planners.ompl_control import L2RRT, PRMRL, RLRRT, KinoRRT, KinoRRTstar, RoGuE
from mlsbmp.planners.ompl_lazy import LazyPRM, StrOLL
from mlsbmp.planners.ompl_optimal import (
    InformedRRTstar,
    LearnedInformedRRTstar,
    NeuralRRTstar,
    RRTstar,
)

__all__ = [
    "L2RRT",
    "PRMRL",
    "RLRRT",
    "ClearanceRRT",
    "InformedRRTstar",
    "KinoRRT",
    "KinoRRTstar",
    "LazyPRM",
    "LearnedInformedRRTstar",
    "NeuralRRTstar",
    "RRTConnect",
    "RRTstar",
    "RoGuE",
    "StrOLL",
]
