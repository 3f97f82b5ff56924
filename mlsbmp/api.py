"""``plan``, ``check`` and ``load_model``."""

import math
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp import registry
from mlsbmp.collision.arm_proxy import KERNELS as PROXY_KERNELS
from mlsbmp.collision.arm_proxy import ArmProxy
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.errors import InputError, ModelError
from mlsbmp.files import FilePath
from mlsbmp.latent.model import LatentModel
from mlsbmp.maps.charts import nearest_in_sight
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.maps.portals import KERNELS as PORTAL_KERNELS
from mlsbmp.models.file import ModelFile
from mlsbmp.native.calls import ask_python
from mlsbmp.native.kernels import load
from mlsbmp.planners.budget import Budget
from mlsbmp.planners.clearance_rrt import prepare_for
from mlsbmp.planners.defaults import component_for
from mlsbmp.planners.drive import PATIENCE, Drive
from mlsbmp.planners.query import Query
from mlsbmp.planners.roadmap import Roadmap
from mlsbmp.problem import ArmProblem, MapProblem, Problem, VehicleProblem
from mlsbmp.protocols import Array, CostToGo, Proxy, Sampler, Steering
from mlsbmp.result import Result, Stats, Status
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.sampling import KERNELS as SAMPLING_KERNELS
from mlsbmp.samplers.mixture import Mixture, learns
from mlsbmp.scenes.scene import Scene
from mlsbmp.values import FARTHEST, instance, non_negative, numbers, whole
from mlsbmp.verify.course import KERNELS as COURSE_KERNELS
from mlsbmp.verify.map_verifier import KERNELS as MAP_KERNELS
from mlsbmp.verify.map_verifier import MapVerifier
from mlsbmp.verify.truth import OUT_OF_TIME, Fault, Truth
from mlsbmp.verify.verifier import KERNELS as VERIFIER_KERNELS
from mlsbmp.verify.verifier import Verifier

_ARM_KERNELS = (*VERIFIER_KERNELS, *PROXY_KERNELS, *SAMPLING_KERNELS)


def plan(
    problem: Problem,
    planner: str | None = None,
    time_limit: float = 5.0,
    seed: int = 0,
    *,
    iterations: int | None = None,
    target_cost: float | None = None,
    simplify: bool | None = None,
    sampler: Sampler | None = None,
    proxy: Proxy | None = None,
    cost_to_go: CostToGo | None = None,
    steering: Steering | None = None,
    roadmap: Roadmap | None = None,
    latent: LatentModel | None = None,
    confidence: float | None = None,
    fallback: bool | None = None,
    margin: float = 0.0,
    keep_tree: bool = False,
) -> Result:
    """Find a path, and prove it free on the true geometry.

    Args:
        problem: What to solve.
        planner: A name from ``mlsbmp list``. An optimal planner uses its whole budget. By default
            ``clearance-rrt`` for an arm; on a map ``neural-rrtstar``, until its cost has settled;
            for a vehicle ``rogue`` likewise, or without a model ``kino-rrt``.
        time_limit: In seconds. Compiling and fitting on first use come on top.
        seed: The same seed gives the same path, unless the time limit cuts in.
        iterations: The most samples to draw.
        target_cost: An optimal planner stops as soon as its path costs no more.
        simplify: Whether to shorten the path. By default it does, unless a roadmap is given.
        sampler: Any object with ``sample(n, rng)``; on a map also a ``PathNet``.
        proxy: Any object with ``clearance(q)``, in place of the one fitted to the robot.
        cost_to_go: Any object with ``estimate(q, goal)``; on a map also a ``MapCostNet``.
        steering: For a vehicle, a controller or policy in place of the shipped one.
        roadmap: For ``prm-rl`` and ``rogue``, one to use and add to. They then stop at their
            first trajectory, unless ``iterations`` or ``target_cost`` is given.
        latent: For ``l2rrt``, a model in place of the shipped one.
        confidence: The threshold of its classifier, in place of the calibrated one.
        fallback: False keeps it from planning on the true states, when all else fails.
        margin: The clearance to keep from obstacles: in metres, or the map's units.
        keep_tree: Whether the result holds the tree of our optimal planners, or of ``l2rrt``.
    """
    given: dict[str, Any] = {
        "sampler": sampler,
        "proxy": proxy,
        "cost_to_go": cost_to_go,
        "steering": steering,
    }
    given |= {"roadmap": roadmap, "latent": latent, "confidence": confidence, "fallback": fallback}
    name, method = registry.find(planner, instance(problem, Problem, "problem"), given)
    simplify = roadmap is None if simplify is None else simplify
    seed, time_limit = whole(seed, "seed"), non_negative(time_limit, "time_limit", math.inf)
    iterations = None if iterations is None else whole(iterations, "iterations")
    target = 0.0 if target_cost is None else non_negative(target_cost, "target_cost", math.inf)
    margin = asked_margin = non_negative(margin, "margin")
    if isinstance(problem, MapProblem) and margin:
        robot, margin = problem.robot.padded(margin), 0.0
        problem = MapProblem(robot, problem.map, problem.start, problem.goal)
    _prepare(problem, name, given)
    sampler = component_for(problem, "sampler", sampler, method.needs == "sampler")
    cost_to_go = component_for(problem, "cost_to_go", cost_to_go, method.needs == "cost_to_go")
    run: Any = method.strategy.ready(problem, given, margin) if method.drives else None

    budget = Budget.lasting(time_limit, iterations)
    budget.target = target
    budget.settles = (
        (planner is None or roadmap is not None) and target_cost is None and iterations is None
    )
    truth, ends = problem.verifier(margin, budget.overdue), np.array((problem.start, problem.goal))
    if refusal := _refusal(problem, truth, ends, asked_margin):
        stats = Stats(perf_counter() - budget.began, exact_checks=truth.checks)
        return _result(problem, *refusal, None, stats)
    if isinstance(problem, VehicleProblem):
        drive = Drive(problem, truth, budget, seed, simplify)
        drive.patience = PATIENCE if budget.settles and simplify and roadmap is None else 0
        run(drive)
        result = _driven(drive, iterations, time_limit)
        return replace(result, route=drive.route, tree=drive.tree if keep_tree else None)
    if isinstance(problem, MapProblem):  # What is derived from a map is kept for later queries.
        problem.charts.prepare()
        budget.restart(time_limit)
    if method.fits_proxy and proxy is None and isinstance(problem, ArmProblem):
        proxy = ArmProxy(problem.robot, problem.scene, margin)
    space = problem.space
    mixture = None if sampler is None else Mixture(sampler, space, seed)
    with Query(truth, proxy, space, ends, 1, budget, seed, simplify, mixture) as query:
        query.problem, query.cost_to_go, query.keeps_tree = problem, cost_to_go, keep_tree
        if (path := method.strategy(query)) is not None:
            detailed = space.detailed(path)
            path = path if detailed is path or query.fault(detailed) else detailed
        stats = query.stats()
    if path is not None:
        return _result(problem, Status.SOLVED, "solved", path, stats, query.tree)
    return replace(_timeout(problem, stats, iterations, time_limit), tree=query.tree)


def _driven(drive: Drive, iterations: int | None, seconds: float) -> Result:
    if (found := drive.best) is None:
        result = _timeout(drive.problem, drive.stats(), iterations, seconds)
        return replace(result, message=result.message + drive.hint)
    result = _result(drive.problem, Status.SOLVED, "solved", None, drive.stats())
    return replace(result, path=found.states, controls=found.controls, cost=drive.cost)


def _timeout(problem: Problem, stats: Stats, iterations: int | None, seconds: float) -> Result:
    limit = f"{iterations} iterations" if stats.iterations == iterations else f"{seconds:g} s"
    return _result(problem, Status.TIMEOUT, f"no path found within {limit}", None, stats)


def _prepare(problem: Problem, name: str, components: dict[str, Any]) -> None:
    """Refuse components that a planner does not take; compile and fit before the clock starts."""
    method = registry.METHODS[name]
    for role, component in components.items():
        if component is not None and role not in method.components:
            others = (registry.find(None, problem)[0], *registry.METHODS)
            able = next(other for other in others if role in registry.METHODS[other].components)
            raise InputError(f"{name} takes no {role}; {able} does")
    if learns(components["sampler"]) and not name.startswith("ompl:"):
        raise InputError("compiled planners report no checks to a sampler; use ompl:PRM, say")
    # All at once, so that first use shows one progress bar.
    if isinstance(problem, ArmProblem):
        load(*_ARM_KERNELS, *method.kernels)
        if method.fits_proxy or components["proxy"] is not None:
            prepare_for(problem.robot, components["proxy"])
        _ = problem.robot.lasting_contact  # Worked out on first use.
    elif isinstance(problem, VehicleProblem):
        load(*COURSE_KERNELS, *method.kernels)
    else:
        load(*MAP_KERNELS[problem.space.flat], *PORTAL_KERNELS, nearest_in_sight, *method.kernels)
        if components["proxy"] is not None:
            load(ask_python)


def _refusal(
    problem: Problem, truth: Truth, ends: Array, margin: float
) -> tuple[Status, str] | None:
    """Return why there is no need to search, if there is a reason."""
    for k, status in enumerate((Status.INVALID_START, Status.INVALID_GOAL)):
        if fault := truth.state_fault(ends[k]):
            message = f"{('start', 'goal')[k]}: {fault.reason}"
            if margin and "touches" in message and not isinstance(problem, ArmProblem):
                message += f", with its margin of {margin:g}"
            return Status.TIMEOUT if fault is OUT_OF_TIME else status, message
    if isinstance(problem, MapProblem) and problem.charts.is_cut_off():
        return Status.NO_PATH, "no free space wide enough for the robot joins the start to the goal"
    return None


def _result(
    problem: Problem,
    status: Status,
    message: str,
    path: Array | None,
    stats: Stats,
    tree: Array | None = None,
) -> Result:
    robot, space = problem.robot, problem.space
    path, cost = (
        (np.empty((0, space.dimension)), math.inf) if path is None else (path, space.length(path))
    )
    held = dict(robot.held) if isinstance(robot, Robot) else {}
    result = Result(status, message, path, cost, stats, list(robot.joint_names), held, tree)
    if isinstance(problem, VehicleProblem):
        return replace(result, controls=np.empty((0, len(robot.control_bounds))), dt=robot.dt)
    return result


def check(
    robot: Robot | MobileRobot, scene: Scene | Map, path: Any, margin: float = 0.0
) -> Fault | None:
    """Prove (n, d) waypoints free, joined as the robot moves; or return the first fault."""
    if isinstance(robot, Vehicle):
        raise InputError(
            "a vehicle's trajectory is checked by its controls: problem.replay(controls)"
        )
    if isinstance(robot, MobileRobot):
        space = robot.space(instance(scene, Map, "the map").bounds)
        waypoints = space.wrapped(numbers(path, (None, space.dimension), "the path", FARTHEST))
        return MapVerifier(robot.padded(margin), instance(scene, Map, "the map"), space).path_fault(
            waypoints
        )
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
