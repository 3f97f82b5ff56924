"""The planners for vehicles, as ``plan`` and ``ompl.control`` both run them."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from mlsbmp._support.values import instance
from mlsbmp.dynamics.system import System
from mlsbmp.errors import ModelError
from mlsbmp.latent import compiled
from mlsbmp.latent.trust import trusted
from mlsbmp.local_planners.steering.controllers import Controllers, shipped_for
from mlsbmp.local_planners.steering.networks import LocalPlanner, PolicyNet, SteeringNet
from mlsbmp.planners.control import (
    kino_roadmaps,
    kino_rrt_star,
    kino_trees,
    prm_rl,
    random_controls,
    rl_rrt,
    roadmap,
    rogue,
)
from mlsbmp.planners.control.kino_trees import CONTROLLER_KERNELS, SHARED_KERNELS, Attempts
from mlsbmp.planners.control.l2rrt import Latent, l2rrt
from mlsbmp.planners.control.roadmap import Roadmap
from mlsbmp.planners.control.search import Drive
from mlsbmp.problem.vehicle import VehicleProblem

Run = Callable[[Drive], None]


@dataclass(frozen=True)
class Driver:
    """A planner for vehicles.

    Attributes:
        kind: The model that it takes from those that are shipped, if it needs one.
        keeps: Whether it has a roadmap.
    """

    name: str
    summary: str
    attempts: Attempts
    kernels: tuple
    kind: str | None = None
    keeps: bool = False

    @property
    def components(self) -> tuple[str, ...]:
        return ("stop",) + ("steering",) * bool(self.kind) + ("roadmap",) * self.keeps

    def controllers(
        self, problem: VehicleProblem, steering: Any, margin: float = 0.0
    ) -> Controllers | None:
        if self.kind is None:
            return None
        controllers = Controllers.of(problem, steering, self.kind, margin)
        if self.attempts is kino_trees.rewired_trees and not controllers.controller.whole:
            raise ModelError(f"{self.name} has to steer to whole states; a policy is for rl-rrt")
        return controllers

    def ready(self, problem: VehicleProblem, given: Mapping[str, Any], margin: float = 0.0) -> Run:
        """Check and prepare its components, before the clock starts."""
        controllers, kept = (
            self.controllers(problem, given.get("steering"), margin),
            given.get("roadmap"),
        )

        def run(drive: Drive) -> None:
            self.equip(drive, controllers, kept)
            kino_trees.drive_by(self.attempts, drive)

        return run

    def equip(self, drive: Drive, controllers: Controllers | None, kept: Roadmap | None) -> None:
        drive.controllers = controllers
        if controllers:
            controllers.controller.random.state = drive.rng.integers(2**63)
        if self.keeps:
            drive.roadmap = Roadmap() if kept is None else instance(kept, Roadmap, "roadmap")
            drive.roadmap.admit(drive, self.name)


class _LatentDriver(Driver):
    @property
    def components(self) -> tuple[str, ...]:
        return "latent", "confidence", "fallback"

    def ready(self, problem: VehicleProblem, given: Mapping[str, Any], margin: float = 0.0) -> Run:
        own = (given.get(role) for role in (*self.components, "observe", "scene"))
        return functools.partial(l2rrt, Latent.of(problem, *own))


def default_for(problem: VehicleProblem, given: Mapping[str, Any]) -> str:
    """Name the planner that makes most of what is given or shipped."""
    model, kept, vehicle = given.get("steering"), given.get("roadmap"), problem.robot
    if kept is not None and instance(kept, Roadmap, "roadmap").planner:
        return kept.planner
    if given.get("latent") is not None or isinstance(vehicle, System):
        return (
            "kino-rrt"
            if given.get("latent") is None and not getattr(vehicle, "name", None)
            else "l2rrt"
        )
    model = shipped_for(SteeringNet.name, vehicle, problem.start[:2]) if model is None else model
    if model is None:
        return "kino-rrt" if kept is None else "rogue"
    routed = kept is not None or (
        isinstance(model, LocalPlanner) and problem.area < _ROUTED * model.signature.span**2
    )
    if getattr(model, "senses", False):
        return "prm-rl" if routed else "rl-rrt"
    return "rogue" if routed else "kino-rrtstar"


_ROUTED = 2500  # Square spans up to which a roadmap pays for one query.
_WITH_ROADMAP = (*CONTROLLER_KERNELS, *roadmap.KERNELS, rl_rrt.grow)
DRIVERS = {
    driver.name: driver
    for driver in (
        Driver(
            "kino-rrtstar",
            "RRT* whose edges come from a learned controller, chosen by a learned cost.",
            kino_trees.rewired_trees,
            (*CONTROLLER_KERNELS, kino_rrt_star.grow),
            SteeringNet.name,
        ),
        Driver(
            "rl-rrt",
            "A tree that a policy extends around obstacles.",
            kino_trees.policy_trees,
            (*CONTROLLER_KERNELS, rl_rrt.grow),
            PolicyNet.name,
        ),
        Driver(
            "prm-rl",
            "A roadmap of the edges that a policy takes reliably under noise.",
            kino_roadmaps.driven_routes,
            (*_WITH_ROADMAP, prm_rl.lay),
            PolicyNet.name,
            keeps=True,
        ),
        Driver(
            "rogue",
            "A tree that a learned controller grows along a roadmap with gaps.",
            kino_roadmaps.guided_trees,
            (*_WITH_ROADMAP, rogue.grow),
            SteeringNet.name,
            keeps=True,
        ),
        _LatentDriver(
            "l2rrt",
            "A tree in a learned latent space, followed on the true system with feedback.",
            kino_trees.random_trees,
            (*SHARED_KERNELS, random_controls.grow, *compiled.KERNELS, trusted),
        ),
        Driver(
            "kino-rrt",
            "A tree of random controls, closed and quickened by optimisation.",
            kino_trees.random_trees,
            (*SHARED_KERNELS, random_controls.grow),
        ),
    )
}
