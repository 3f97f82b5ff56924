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
from mlsbmp.api import load_model, move_straight, plan
from mlsbmp.bridge.attach.entry import attach
from mlsbmp.dynamics.system import System
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.errors import Error, GeometryWarning, InputError, ModelError
from mlsbmp.experiments.experiment import Experiment
from mlsbmp.experiments.hard_arms import HardProblems
from mlsbmp.experiments.results import Results
from mlsbmp.lazy.roadmap import LazyRoadmap
from mlsbmp.local_planners.constrained.manifold import Manifold
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.planners.control.roadmap import Roadmap
from mlsbmp.planners.control.routes import build_roadmap, follow, shipped_model
from mlsbmp.problem.base import Problem
from mlsbmp.result import Result, Stats, Status
from mlsbmp.robots.orientation import Orientation, Upright
from mlsbmp.robots.pose_goal import PoseGoal, Straight
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene
from mlsbmp.timing.timed import time_path
from mlsbmp.timing.trajectory import Trajectory
from mlsbmp.training.cell import Cell
from mlsbmp.training.train import train
from mlsbmp.verify.check import check
from mlsbmp.verify.constraints import Constraint
from mlsbmp.verify.validator import Fault
from mlsbmp.viz.viewer import view

__all__ = [
    "Cell",
    "Constraint",
    "Error",
    "Experiment",
    "Fault",
    "GeometryWarning",
    "HardProblems",
    "InputError",
    "LazyRoadmap",
    "Manifold",
    "Map",
    "MobileRobot",
    "ModelError",
    "Orientation",
    "PoseGoal",
    "Problem",
    "Result",
    "Results",
    "Roadmap",
    "Robot",
    "Scene",
    "Stats",
    "Status",
    "Straight",
    "System",
    "Trajectory",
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
    "move_straight",
    "pieces",
    "plan",
    "planners",
    "samplers",
    "shipped_model",
    "time_path",
    "train",
    "view",
]
