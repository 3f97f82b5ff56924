"""``plan``, ``check`` and ``load_model``."""

import math
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp import registry
from mlsbmp.collision.arm_proxy import KERNELS as PROXY_KERNELS
from mlsbmp.collision.arm_proxy import ArmProxy
from mlsbmp.errors import InputError, ModelError
from mlsbmp.files import FilePath
from mlsbmp.models.file import ModelFile
from mlsbmp.native.kernels import load
from mlsbmp.planners.budget import Budget
from mlsbmp.planners.clearance_rrt import prepare_for
from mlsbmp.planners.query import Query
from mlsbmp.planners.search import KERNELS as QUERY_KERNELS
from mlsbmp.problem import Problem
from mlsbmp.protocols import Proxy, Sampler
from mlsbmp.result import Result, Stats, Status
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.sampling import KERNELS as SAMPLING_KERNELS
from mlsbmp.samplers.mixture import Mixture, learns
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
    sampler: Sampler | None = None,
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
        sampler: Any object with ``sample(n, rng)``.
        proxy: Any object with ``clearance(q)``, in place of the one fitted to the robot.
        margin: The clearance in metres that moving links must keep from obstacles.
    """
    instance(problem, Problem, "problem")
    method, robot, seed = registry.find(planner), problem.robot, whole(seed, "seed")
    time_limit = non_negative(time_limit, "time_limit", math.inf)
    iterations = None if iterations is None else whole(iterations, "iterations")
    load(*_KERNELS)
    for role, component in (("sampler", sampler), ("proxy", proxy)):
        if component is not None and role not in method.components:
            raise InputError(f"{planner} takes no {role}; {registry.DEFAULT} does")
    if learns(sampler) and not (planner or "").startswith("ompl:"):
        raise InputError("compiled planners report no checks to a sampler; use ompl:PRM, say")
    if method.fits_proxy or proxy is not None:
        prepare_for(robot, proxy)
    _ = robot.lasting_contact  # Worked out on first use.

    budget = Budget.lasting(time_limit, iterations)
    verifier = Verifier(robot, problem.scene, margin, budget.overdue)
    ends = np.array((problem.start, problem.goal))
    for k, status in enumerate((Status.INVALID_START, Status.INVALID_GOAL)):
        if fault := verifier.path_fault(ends[k : k + 1]):
            stats = Stats(perf_counter() - budget.began, exact_checks=verifier.checks)
            message = f"{('start', 'goal')[k]}: {fault.reason}"
            return _unsolved(
                Status.TIMEOUT if fault is OUT_OF_TIME else status, message, stats, robot
            )
    if method.fits_proxy and proxy is None:
        proxy = ArmProxy(robot, problem.scene, margin)
    space = problem.space
    mixture = None if sampler is None else Mixture(sampler, space, seed)
    with Query(verifier, proxy, space, ends, 1, budget, seed, simplify, mixture) as query:
        path = method.strategy(query)
        stats = query.stats()
    if path is None:
        limit = (
            f"{iterations} iterations" if stats.iterations == iterations else f"{time_limit:g} s"
        )
        return _unsolved(Status.TIMEOUT, f"no path found within {limit}", stats, robot)
    return Result(
        Status.SOLVED,
        "solved",
        path,
        space.length(path),
        stats,
        robot.joint_names,
        dict(robot.held),
    )


def check(robot: Robot, scene: Scene, path: Any, margin: float = 0.0) -> Fault | None:
    """Prove (n, d) waypoints, joined by straight lines, free; or return the first fault."""
    waypoints = numbers(path, (None, len(instance(robot, Robot, "robot").bounds)), "the path")
    return Verifier(robot, instance(scene, Scene, "scene"), margin).path_fault(waypoints)


def load_model(path: FilePath) -> Any:
    """Open a model that ``train`` made. One that is damaged or foreign is a ``ModelError``."""
    file = ModelFile.load(path)
    try:
        if not isinstance(file.method, str) or file.method not in registry.MODELS:
            raise ModelError(
                f"holds a {file.method!r}; this version opens {', '.join(registry.MODELS)}"
            )
        return registry.MODELS[file.method](file)
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error


def _unsolved(status: Status, message: str, stats: Stats, robot: Robot) -> Result:
    nothing = np.empty((0, len(robot.bounds)))
    return Result(status, message, nothing, math.inf, stats, robot.joint_names, dict(robot.held))
