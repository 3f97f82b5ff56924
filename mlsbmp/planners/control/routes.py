"""``build_roadmap``, and ``follow`` and ``shipped_model`` for driving a route."""

import math
from typing import Any

import numpy as np

from mlsbmp._support.values import FARTHEST, instance, non_negative, numbers, one_of, whole
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.errors import InputError
from mlsbmp.local_planners.steering.controllers import needed_for
from mlsbmp.local_planners.steering.networks import HORIZON, KINDS, PolicyNet
from mlsbmp.native.calls import Clock
from mlsbmp.native.kernels import load
from mlsbmp.planners.control import prm_rl
from mlsbmp.planners.control.drivers import DRIVERS
from mlsbmp.planners.control.motion_tree import LONGEST_EDGE
from mlsbmp.planners.control.roadmap import Roadmap
from mlsbmp.planners.control.search import Drive
from mlsbmp.planners.core.budget import Budget
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.protocols import Array, Steering
from mlsbmp.verify import propagator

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
        problem: Its start and goal play no part.
        planner: ``prm-rl`` or ``rogue``.
        seed: Seeds the landmarks and the noise.
        steering: As in ``plan``. The roadmap fits only queries with the same.
        margin: Likewise.
    """
    able = [name for name, driver in DRIVERS.items() if driver.keeps]
    if not (isinstance(planner, str) and planner in able):
        raise InputError(f"a roadmap is for {' or '.join(able)}, not {planner!r}")
    driver, margin = DRIVERS[planner], non_negative(margin, "margin")
    controllers = driver.controllers(instance(problem, VehicleProblem, "problem"), steering, margin)
    load(*propagator.KERNELS, *driver.kernels)
    drive = Drive(
        problem, problem.validator(margin), Budget.lasting(math.inf), whole(seed, "seed"), False
    )
    driver.equip(drive, controllers, roadmap := Roadmap())
    roadmap.complete(drive)
    return roadmap


def shipped_model(method: str, vehicle: Vehicle) -> Any:
    """Return the ``steering`` or ``policy`` model that comes with the package for a vehicle."""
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
    """Simulate the policy along a ``result.route``, with feedback and noise.

    Args:
        problem: The vehicle starts from its start.
        route: (k, 2) positions; for a controller that steers to whole states, (k, n) states.
        seed: Seeds the noise.
        noise: Times that which the policy was trained, and the edges tried, with.
        steering: By default the shipped policy.

    Returns:
        The states that it went through, and whether it reached the route's end without a fault.
    """
    if route is None:
        raise InputError(
            "there is no route: only prm-rl gives one, where its roadmap joins the ends"
        )
    controllers = DRIVERS["prm-rl"].controllers(
        instance(problem, VehicleProblem, "problem"), steering
    )
    assert controllers is not None
    controller, validator = controllers.controller, problem.validator()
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
    reached, steps = prm_rl.execute(
        controller,
        validator.propagator,
        Clock.asking(lambda: False),
        targets,
        states,
        np.empty((most, m)),
    )
    return states[: steps + 1].copy(), reached == len(given)
