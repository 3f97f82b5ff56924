"""``plan`` and ``check``."""

import math
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp import registry
from mlsbmp.collision.arm_proxy import KERNELS as PROXY_KERNELS
from mlsbmp.collision.arm_proxy import ArmProxy
from mlsbmp.errors import InputError
from mlsbmp.native.kernels import load
from mlsbmp.planners.budget import Budget
from mlsbmp.planners.clearance_rrt import prepare_for
from mlsbmp.planners.query import KERNELS as QUERY_KERNELS
from mlsbmp.planners.query import Query
from mlsbmp.problem import Problem
from mlsbmp.protocols import Proxy
from mlsbmp.result import Result, Stats, Status, path_length
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.sampling import KERNELS as SAMPLING_KERNELS
from mlsbmp.scenes.scene import Scene
from mlsbmp.values import instance, non_negative, numbers, whole
from mlsbmp.verify.truth import OUT_OF_TIME, Fault
from mlsbmp.verify.verifier import KERNELS as VERIFIER_KERNELS
from mlsbmp.verify.verifier import Verifier

# All at once, so that first use shows one progress bar.
_KERNELS = (*VERIFIER_KERNELS, *QUERY_KERNELS, *PROXY_KERNELS, *SAMPLING_KERNELS)


def plan(
    problem: Problem,
    planner: str | None = None,
    time_limit: float = 5.0,
    seed: int = 0,
    *,
    iterations: int | None = None,
    simplify: bool = True,
    proxy: Proxy | None = None,
    margin: float = 0.0,
) -> Result:
    """Find a path, and prove it free on the true geometry.

    Args:
        problem: What to solve.
        planner: A name from ``mlsbmp list``. By default ``clearance-rrt``.
        time_limit: In seconds. Compiling and fitting on first use come on top.
        seed: The same seed gives the same path, unless the time limit cuts in.
        iterations: The most samples to draw.
        simplify: Whether to shorten the path.
        proxy: Any object with ``clearance(q)``, in place of the one fitted to the robot.
        margin: The clearance in metres that moving links must keep from obstacles.
    """
    instance(problem, Problem, "problem")
    method, robot, seed = registry.find(planner), problem.robot, whole(seed, "seed")
    time_limit = non_negative(time_limit, "time_limit", math.inf)
    iterations = None if iterations is None else whole(iterations, "iterations")
    load(*_KERNELS)
    if takes_proxy := "proxy" in method.components:
        prepare_for(robot, proxy)
    elif proxy is not None:
        raise InputError(f"{planner} uses no proxy; clearance-rrt does")
    _ = robot.lasting_contact  # Worked out on first use.

    began, budget = perf_counter(), Budget.lasting(time_limit, iterations)
    verifier = Verifier(robot, problem.scene, margin, budget.overdue)
    ends = np.array((problem.start, problem.goal))
    for k, status in enumerate((Status.INVALID_START, Status.INVALID_GOAL)):
        if fault := verifier.path_fault(ends[k : k + 1]):
            stats = Stats(perf_counter() - began, exact_checks=verifier.checks)
            message = f"{('start', 'goal')[k]}: {fault.reason}"
            return _unsolved(
                Status.TIMEOUT if fault is OUT_OF_TIME else status, message, stats, robot
            )
    if takes_proxy and proxy is None:
        proxy = ArmProxy(robot, problem.scene, margin)
    bounds = problem.bounds
    with Query(verifier, bounds, ends, 1, budget, seed, simplify, proxy, began) as query:
        path = method.strategy(query)
        stats = query.stats()
    if path is None:
        limit = (
            f"{iterations} iterations" if stats.iterations == iterations else f"{time_limit:g} s"
        )
        return _unsolved(Status.TIMEOUT, f"no path found within {limit}", stats, robot)
    return Result(
        Status.SOLVED, "solved", path, path_length(path), stats, robot.joint_names, dict(robot.held)
    )


def check(robot: Robot, scene: Scene, path: Any, margin: float = 0.0) -> Fault | None:
    """Prove (n, d) waypoints, joined by straight lines, free; or return the first fault."""
    waypoints = numbers(path, (None, len(instance(robot, Robot, "robot").bounds)), "the path")
    return Verifier(robot, instance(scene, Scene, "scene"), margin).path_fault(waypoints)


def _unsolved(status: Status, message: str, stats: Stats, robot: Robot) -> Result:
    nothing = np.empty((0, len(robot.bounds)))
    return Result(status, message, nothing, math.inf, stats, robot.joint_names, dict(robot.held))
