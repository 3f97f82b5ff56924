"""Learned components for OMPL motion planning, with verified paths."""

from mlsbmp import (
    bridge,
    collision,
    dynamics,
    heuristics,
    latent,
    lazy,
    maps,
    pieces,
    planners,
    samplers,
)
from mlsbmp.api import check, load_model, plan
from mlsbmp.dynamics.system import System
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.errors import Error, InputError, ModelError
from mlsbmp.experiments.experiment import Experiment
from mlsbmp.experiments.hard_arms import HardProblems
from mlsbmp.experiments.results import Results
from mlsbmp.lazy.roadmap import LazyRoadmap
from mlsbmp.local_planners.manifold import Manifold
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.planners.attach import attach
from mlsbmp.planners.roadmap import Roadmap
from mlsbmp.problem import Problem
from mlsbmp.result import Result, Stats, Status
from mlsbmp.robots.orientation import Orientation, Upright
from mlsbmp.robots.robot import Robot
from mlsbmp.routes import build_roadmap, follow, shipped_model
from mlsbmp.scenes.scene import Scene
from mlsbmp.training.cell import Cell
from mlsbmp.training.train import train
from mlsbmp.verify.constraints import Constraint
from mlsbmp.verify.truth import Fault

__all__ = [
    "Cell",
    "Constraint",
    "Error",
    "Experiment",
    "Fault",
    "HardProblems",
    "InputError",
    "LazyRoadmap",
    "Manifold",
    "Map",
    "MobileRobot",
    "ModelError",
    "Orientation",
    "Problem",
    "Result",
    "Results",
    "Roadmap",
    "Robot",
    "Scene",
    "Stats",
    "Status",
    "System",
    "Upright",
    "Vehicle",
    "attach",
    "bridge",
    "build_roadmap",
    "check",
    "collision",
    "dynamics",
    "follow",
    "heuristics",
    "latent",
    "lazy",
    "load_model",
    "maps",
    "pieces",
    "plan",
    "planners",
    "samplers",
    "shipped_model",
    "train",
]
