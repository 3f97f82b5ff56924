"""``build_roadmap``, and ``shipped_model`` and ``follow`` for driving along a planned route."""

import math
from typing import Any

import numpy as np

from mlsbmp import registry
from mlsbmp._support.values import FARTHEST, instance, non_negative, numbers, one_of, whole
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.errors import InputError
from mlsbmp.local_planners.steering.controllers import Controllers, needed_for
from mlsbmp.local_planners.steering.networks import HORIZON, KINDS, PolicyNet
from mlsbmp.native.calls import Clock
from mlsbmp.native.kernels import load
from mlsbmp.planners.control import prm_rl
from mlsbmp.planners.control.motion_tree import LONGEST_EDGE
from mlsbmp.planners.control.roadmap import Roadmap
from mlsbmp.planners.control.roadmap_planner import RoadmapPlanner
from mlsbmp.planners.core.budget import Budget
from mlsbmp.planners.core.components import bound
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.solving import prepared
from mlsbmp.problem.endpoints import Endpoints
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.protocols import Array, Steering

MAX_ROUTE = 10_000


def build_roadmap(
    problem: VehicleProblem,
    planner: str,
    seed: int = 0,
    *,
    steering: Steering | None = None,
    margin: float = 0.0,
) -> Roadmap:
    """Return a roadmap for a problem's vehicle and scene, with every edge tried in advance.

    Args:
        problem: A problem from ``Problem.for_vehicle``. Its start and goal play no part.
        planner: ``prm-rl`` or ``rogue``.
        seed: Seeds the landmarks and the noise.
        steering: The controller or policy; by default the shipped one. The roadmap serves only
            queries with the same.
        margin: The clearance to keep from obstacles, in the map's unit. The roadmap serves only
            queries with the same.

    Returns:
        A ``Roadmap``, for ``plan`` to take as ``roadmap=``.

    Raises:
        InputError: If the planner has no roadmap, or no model is shipped for the vehicle.
    """
    known = planner in registry.PLANNERS
    if not (known and issubclass(kind := registry.PLANNERS[planner], RoadmapPlanner)):
        raise InputError(f"a roadmap is for prm-rl or rogue, not {planner!r}")
    chosen = kind(steering=steering, roadmap=(roadmap := Roadmap()))
    given = instance(problem, VehicleProblem, "problem")
    ready = prepared(given, chosen, non_negative(margin, "margin"))
    endpoints, budget = Endpoints(ready.space, ready.start[None]), Budget.lasting(math.inf)
    query = Query(ready, ready.validator(ready.margin), endpoints, budget, whole(seed, "seed"))
    roadmap.complete(chosen.bind(ready).search_for(query))
    return roadmap


def shipped_model(method: str, vehicle: Vehicle) -> Any:
    """Return the model that comes with the package for a vehicle.

    Args:
        method: "steering" for a ``SteeringNet``, or "policy" for a ``PolicyNet``.
        vehicle: The vehicle. A policy is fitted to its body.

    Raises:
        InputError: If none is shipped for these dynamics. The message says how to train one.
    """
    method = one_of(method, KINDS, "method")
    model = needed_for(method, instance(vehicle, Vehicle, "vehicle"), np.zeros(2))
    return model.for_body(vehicle) if isinstance(model, PolicyNet) else model


def follow(
    problem: VehicleProblem,
    route: Any,
    seed: int = 0,
    *,
    noise: float = 1.0,
    steering: Steering | None = None,
) -> tuple[Array, bool]:
    """Simulate a policy along a ``result.route``, with feedback and noise.

    Args:
        problem: The vehicle and its scene. The run begins at the problem's start.
        route: (k, 2) positions; for a controller that steers to whole states, (k, n) states.
        seed: Seeds the noise.
        noise: A factor on the noise with which the policy was trained and the edges were tried.
        steering: The policy or controller; by default the shipped policy.

    Returns:
        The (t, n) states that it went through, and whether it reached the route's end without a
        fault.

    Raises:
        InputError: If the route is None, has the wrong shape, or has over 10,000 rows.
    """
    if route is None:
        reason = "only prm-rl gives one, where its roadmap joins the ends"
        raise InputError(f"there is no route: {reason}")
    steering = bound("steering", steering, instance(problem, VehicleProblem, "problem"))
    controller = Controllers.of(problem, steering, PolicyNet.name).controller
    validator = problem.validator()
    n, m = validator.plant.n, validator.plant.m
    given = numbers(route, (None, n if controller.whole else 2), "the route", FARTHEST)
    if not 0 < len(given) <= MAX_ROUTE:
        raise InputError(f"a route has 1 to {MAX_ROUTE:,} rows, got {len(given)}")
    controller.noise, controller.random.state = non_negative(noise, "noise"), whole(seed, "seed")
    most = len(given) * int(min(HORIZON * controller.unit / validator.plant.dt + 2, LONGEST_EDGE))
    states, targets = np.empty((most + 1, n)), np.pad(given, ((0, 0), (0, n - given.shape[1])))
    states[0] = problem.start
    if validator.state_fault(problem.start):
        return states[:1].copy(), False
    load(prm_rl.execute)
    propagator, never = validator.propagator, Clock.asking(lambda: False)
    controls = np.empty((most, m))
    reached, steps = prm_rl.execute(controller, propagator, never, targets, states, controls)
    return states[: steps + 1].copy(), reached == len(given)
