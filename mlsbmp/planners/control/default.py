"""Which planner a vehicle gets by default."""

from collections.abc import Mapping
from typing import Any

from mlsbmp.dynamics.system import System
from mlsbmp.local_planners.steering.controllers import shipped_for
from mlsbmp.problem.vehicle import VehicleProblem

_ROUTED = 2500  # The area, in squares of the steering radius, up to which a roadmap pays.


def default_planner(problem: VehicleProblem, components: Mapping[str, Any]) -> str:
    """Name the planner that makes the most of the models that are given or shipped."""
    model, vehicle = components.get("steering"), problem.robot
    keeps_roadmap = "roadmap" in components
    if "latent" in components or isinstance(vehicle, System):
        return "l2rrt" if "latent" in components or getattr(vehicle, "name", None) else "kino-rrt"
    model = shipped_for("steering", vehicle, problem.start[:2]) if model is None else model
    if model is None:
        return "rogue" if keeps_roadmap else "kino-rrt"
    signature = getattr(model, "signature", None)
    radius = getattr(signature, "steering_radius", 0.0)
    routed = keeps_roadmap or problem.area < _ROUTED * radius**2
    if getattr(model, "senses", False):
        return "prm-rl" if routed else "rl-rrt"
    return "rogue" if routed else "kino-rrtstar"
